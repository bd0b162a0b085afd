// Usage: proxy.js URL. Holds back the server's replies, and sends the URL to use in its place.
import { startFaultProxy } from 'trysail/testing';

const proxy = await startFaultProxy({ target: process.argv[2] ?? '' });
proxy.delay('1ms');
process.send?.(proxy.url);
