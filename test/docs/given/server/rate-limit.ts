import type { Request, RequestHandler } from 'express';

export const accountOf = (_request: Request): string => 'account-1';

export const makeReport: RequestHandler = (_request, response) => void response.json({});

export const planOf = async (_request: Request): Promise<'free' | 'pro'> => 'free';
