export const query = async (text: string, _signal: AbortSignal): Promise<string[]> => [text];
