import { execFileSync } from "node:child_process"
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, test } from "vitest"
import { lastingPath } from "../../src/cli/service/managers.js"
import { CLI, installProgram, ON_WINDOWS, scratchFolder } from "../support/processes.js"
import { run } from "../support/server.js"

/** A fresh home, and the command line as it runs on `platform`, with a script in place of the service manager. */
function machine(platform, programs = {}) {
  const [HOME, PATH] = [scratchFolder(), scratchFolder()]
  for (const [name, source] of Object.entries(programs)) installProgram(PATH, name, source)
  const NODE_OPTIONS = `--import=data:text/javascript,Object.defineProperty(process,'platform',{value:'${platform}'})`
  const service = (args, env = {}) =>
    run(["service", ...args], { cwd: HOME, env: { HOME, PATH, NODE_OPTIONS, ...env } })
  return { HOME, service }
}

const SYSTEMCTL = `require("fs").appendFileSync(process.env.HOME + "/calls", process.argv.slice(2).join(" ") + "\\n")`

/** As with launchd, a service is still there for a while after `bootout`, and cannot be bootstrapped until it is gone. */
const LAUNCHCTL = `const fs = require("fs"), file = process.env.HOME + "/state"
const next = {
  "bootstrap gone": "running",
  "print running": "running",
  "bootout running": "draining",
  "print draining": "saving",
  "print saving": "gone",
}[process.argv[2] + " " + (fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "gone")]
if (next) fs.writeFileSync(file, next)
else process.exit(5)`

function parsePlist(path) {
  const script = "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))"
  const [program, ...args] =
    process.platform === "darwin" ? ["plutil", "-convert", "json", "-o", "-", "-"] : ["python3", "-c", script]
  return JSON.parse(execFileSync(program, args, { input: readFileSync(path), encoding: "utf8" }))
}

// Windows has neither manager, and `service` cannot start a script there in the place of one.
describe.skipIf(ON_WINDOWS).concurrent("service", () => {
  test("install writes a unit and starts it, names the keys that only the shell has, and remove undoes it", async () => {
    const { HOME, service } = machine("linux", { systemctl: SYSTEMCTL })
    writeFileSync(join(HOME, "50% $x.toml"), 'keys = [{ name = "me", key_env = "MINE" }]')
    const { output } = await service(["install", "--config", "50% $x.toml"], { MINE: "a-secret" })
    const path = join(HOME, ".config/systemd/user/dragoman.service")
    const unit = readFileSync(path, "utf8")
    expect(unit).toContain(
      `ExecStart="${lastingPath(process.execPath)}" "${CLI}" "serve" "--config" "${HOME}/50%% $$x.toml"`,
    )
    expect([output.includes("put MINE="), unit.includes("a-secret")]).toEqual([true, false])
    await service(["remove"])
    expect([existsSync(path), readFileSync(join(HOME, "calls"), "utf8")]).toEqual([
      false,
      expect.stringMatching(/daemon-reload\n.*enable.*\n.*restart.*\n.*disable --now dragoman.service\n$/),
    ])
  })

  test("install and remove wait for launchd to let go of the last service, even if its unit was deleted", async () => {
    const { HOME, service } = machine("darwin", { launchctl: LAUNCHCTL })
    const outcomeOf = async (action) => [
      (await service([action])).code,
      readFileSync(join(HOME, "state"), "utf8"),
    ]
    expect(await outcomeOf("install")).toEqual([0, "running"])
    rmSync(join(HOME, "Library/LaunchAgents/dragoman.plist"))
    expect(await outcomeOf("install")).toEqual([0, "running"])
    expect(await outcomeOf("remove")).toEqual([0, "gone"])
  })

  test("launchd's unit is a property list that keeps any path", async () => {
    const { HOME, service } = machine("darwin", { launchctl: LAUNCHCTL })
    writeFileSync(join(HOME, "a & <b>.toml"), "")
    await service(["install", "--config", "a & <b>.toml"], { HF_HOME: "/é" })
    expect(parsePlist(join(HOME, "Library/LaunchAgents/dragoman.plist"))).toMatchObject({
      ProgramArguments: [lastingPath(process.execPath), CLI, "serve", "--config", join(HOME, "a & <b>.toml")],
      EnvironmentVariables: { HF_HOME: "/é" },
      KeepAlive: { SuccessfulExit: false },
    })
  })
})

test("on Windows, service says what to run instead", async () => {
  const { code, output } = await machine("win32").service(["install"])
  expect([code, output]).toEqual([1, expect.stringContaining("dragoman serve --detach")])
})

test.each([
  ["/opt/homebrew/Cellar/node@22/22.11.0_1/bin/node", "/opt/homebrew/opt/node@22/bin/node"],
  ["/usr/local/bin/node", "/usr/local/bin/node"],
])("a unit starts %s by a path that outlasts an upgrade", (node, lasting) => {
  expect(lastingPath(node)).toBe(lasting)
})
