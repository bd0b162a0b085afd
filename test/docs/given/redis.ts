import { startRedis } from '../../support/redis.js';

const server = await startRedis();

export const redisUrl = server.url;

export const geocode = async (_place: string): Promise<string> => '38.72, -9.14';

export const teardown = (): Promise<void> => server.stop();
