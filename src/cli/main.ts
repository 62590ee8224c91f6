#!/usr/bin/env node
import { createRequire } from "node:module"
import { Argument, Command, Option } from "commander"
import { adapters, PROVIDER_PROTOCOLS } from "../../adapters/registry.js"
import { CLIENT_IDS } from "../clients/index.js"
import { SetupError } from "../config/errors.js"
import { PRESETS } from "../config/presets.js"

// Each command is imported when it is run, so that it loads only its own dependencies.

// Files that Dragoman writes can hold prompts, so only their owner may read them.
const originalUmask = process.umask(0o077)

const CONFIG_HELP = "the configuration (default: dragoman.toml in DRAGOMAN_HOME)"

const { version } = createRequire(import.meta.url)("../../../package.json")
const program = new Command("dragoman").description("Lets any LLM client talk to any model.").version(version)

program
  .command("serve")
  .description("serve local models and providers in every protocol")
  .option("--config <file>", CONFIG_HELP)
  .option("--host <address>", "the address to listen on (default: 127.0.0.1)")
  .option("--port <number>", "the port to listen on (default: 3724)")
  .option("--edge <url>", "also serve through this Worker, with the token in DRAGOMAN_TUNNEL_TOKEN")
  .option("--model <source>", "a GGUF file, a folder, or hf:owner/repository[:quantisation]")
  .addOption(
    new Option("--provider <preset>", "pass every model name on to this provider").choices(
      Object.keys(PRESETS),
    ),
  )
  .option("--upstream <url>", "pass every model name on to this base URL")
  .addOption(new Option("--protocol <protocol>", "what --upstream speaks").choices(PROVIDER_PROTOCOLS))
  .option("--api-key-env <variable>", "the environment variable that holds the provider's key")
  .action(async (flags) => (await import("./serve.js")).serve(flags))

program
  .command("launch")
  .description("run a coding assistant against a running server, or one that lasts as long as it does")
  .addArgument(new Argument("<client>", "an assistant or, with --print, an editor").choices(CLIENT_IDS))
  .argument("[arguments...]", "the client's own, after --")
  .option(
    "--url <url>",
    "the server (default: the one of the configuration), with any key in DRAGOMAN_API_KEY",
  )
  .option("--model <name>", "one of the server's models, or a GGUF file or hf: source to start a server with")
  .option("--config <file>", CONFIG_HELP)
  .option("--print", "show the settings, and run nothing")
  .showHelpAfterError("The client's own options go after --, as in: dragoman launch claude -- --continue")
  .action(async (client, args, flags) =>
    (await import("./launch/index.js")).launch(client, args, flags, originalUmask),
  )

program
  .command("init")
  .description("write a configuration that suits this machine and the keys in the environment")
  .option("--config <file>", "where to write it (default: dragoman.toml in DRAGOMAN_HOME)")
  .option("--force", "replace one that exists, and keep a copy of it")
  .option("--print", "show it, and write nothing")
  .action(async (flags) => (await import("./init/index.js")).init(flags))

program
  .command("doctor")
  .description("check the engine, the configuration, each model and each provider")
  .option("--config <file>", CONFIG_HELP)
  .action(async (flags) => (await import("./doctor/index.js")).doctor(flags))

program
  .command("translate [file]")
  .description(
    "rewrite a request for another protocol, from a file or standard input; losses go to standard error",
  )
  .addOption(
    new Option("--from <protocol>", "what the request is in")
      .choices(adapters.map(({ name }) => name))
      .makeOptionMandatory(),
  )
  .addOption(new Option("--to <protocol>", "what to write").choices(PROVIDER_PROTOCOLS).makeOptionMandatory())
  .addOption(new Option("--provider <preset>", "apply this provider's quirks").choices(Object.keys(PRESETS)))
  .option("--model <name>", "the model to name, in place of the request's own")
  .option("--strict", "fail if meaning would be lost")
  .action(async (file, flags) => (await import("./translate.js")).translate(file, flags))

program
  .command("pull <source>")
  .description("download or import a model without serving it")
  .action(async (source) => (await import("./pull.js")).pull(source))

program
  .command("list")
  .description("list the downloaded and imported models")
  .action(async () => (await import("./list.js")).list())

program
  .command("rm <model>")
  .description("remove a downloaded or imported model")
  .action(async (model) => (await import("./rm.js")).rm(model))

program
  .command("cache")
  .description("show the prefix cache on disk")
  .action(async () => (await import("./cache.js")).showCache())
  .command("clear")
  .description("delete it")
  .action(async () => (await import("./cache.js")).clearCache())

program.parseAsync().catch((error: unknown) => {
  const expected = error instanceof SetupError || (error instanceof Error && "syscall" in error)
  console.error(expected ? `dragoman: ${error.message}` : error)
  process.exit(1)
})
