export const countViews = async (_postId: string, _signal: AbortSignal): Promise<number> => 42;
export const resetViews = async (_postId: string): Promise<number> => 0;
