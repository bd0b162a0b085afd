import type { DynamicModule, FactoryProvider, ModuleMetadata } from '@nestjs/common';
import { UsageError } from '../../core/errors.js';
import { callback, listOf, readOptions, text, unchecked, withDefault } from '../../core/options.js';
import { requirePeer } from '../../core/peer.js';
import { show } from '../../core/show.js';
import { type HttpClientDefaults, type HttpClientOptions, httpClients } from '../../http/index.js';
import { errorWatcher } from './adapt.js';

/** The options of `TrysailModule.forRoot`. */
export interface TrysailModuleOptions<Name extends string = string> {
  /** The options of each HTTP client, by the name that it is injected with. Default: none. */
  clients?: Record<Name, HttpClientOptions> | undefined;
  /** Options for every client. Default: none. */
  defaults?: HttpClientDefaults | undefined;
}

/** The options of `TrysailModule.forRootAsync`. */
export interface TrysailModuleAsyncOptions<Name extends string = string> {
  /** The names of the clients, which Nest must know before the factory runs. */
  names: readonly Name[];
  /** Modules whose providers the factory needs. Default: none. */
  imports?: ModuleMetadata['imports'];
  /** The providers to pass to the factory. Default: none. */
  inject?: FactoryProvider['inject'];
  useFactory(...given: never[]): TrysailModuleOptions<Name> | Promise<TrysailModuleOptions<Name>>;
}

const OPTIONS = {
  clients: withDefault(unchecked<Record<string, HttpClientOptions>>, {}),
  defaults: unchecked<HttpClientDefaults | undefined>,
};

/** Owns the clients. Nest calls its hook once the server has drained, so handlers keep them to the end. */
class Clients {
  readonly byName: ReturnType<typeof httpClients>;

  constructor(options: unknown) {
    const { clients, defaults } = readOptions('TrysailModule', options, OPTIONS);
    this.byName = httpClients(clients, defaults);
  }

  get(name: string): unknown {
    if (Object.hasOwn(this.byName, name)) return this.byName[name];
    throw new UsageError(
      `TrysailModule: the factory gave no options for the client ${show(name)}.`,
    );
  }

  onApplicationShutdown(): Promise<void> {
    return this.byName.close();
  }
}

/** A global Nest module that provides named HTTP clients, and closes them when the application shuts down. */
export class TrysailModule {
  static forRoot<Name extends string>(options: TrysailModuleOptions<Name> = {}): DynamicModule {
    const { clients } = readOptions('TrysailModule', options, OPTIONS);
    return TrysailModule.forRootAsync({
      names: Object.keys(clients) as Name[],
      useFactory: () => options,
    });
  }

  /** The same, with options that come from other providers, such as a `ConfigService`. */
  static forRootAsync<Name extends string>(
    options: TrysailModuleAsyncOptions<Name>,
  ): DynamicModule {
    const { names, imports, inject, useFactory } = readOptions('TrysailModule', options, {
      names: listOf('names', text),
      imports: withDefault(listOf('modules', unchecked<DynamicModule>), []),
      inject: withDefault(listOf('providers', unchecked<string>), []),
      useFactory: callback<(...given: unknown[]) => unknown>(),
    });
    const { APP_INTERCEPTOR } = requirePeer('@nestjs/core') as typeof import('@nestjs/core');
    const clients = names.map((name) => ({
      provide: httpClientToken(name),
      inject: [Clients],
      useFactory: (all: Clients) => all.get(name),
    }));
    return {
      module: TrysailModule,
      global: true,
      imports,
      providers: [
        {
          provide: Clients,
          inject,
          useFactory: async (...given) => new Clients(await useFactory(...given)),
        },
        { provide: APP_INTERCEPTOR, useValue: errorWatcher },
        ...clients,
      ],
      exports: clients.map(({ provide }) => provide),
    };
  }
}

/** The token of a named client, for `app.get`, a factory's `inject`, or a test's `overrideProvider`. */
export function httpClientToken(name: string): string {
  return `trysail:http-client:${name}`;
}

/** Injects a named client. Give the type of your `clients` object to have the name checked. */
export function InjectHttpClient<Named = Record<string, unknown>>(
  name: keyof Named & string,
): PropertyDecorator & ParameterDecorator {
  const { Inject } = requirePeer('@nestjs/common') as typeof import('@nestjs/common');
  return Inject(httpClientToken(name));
}
