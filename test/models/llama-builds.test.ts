import { describe, expect, test } from "vitest"
import { checkGpu, checkLibraries } from "../../src/cli/doctor/engine.js"
import { chooseBuild } from "../../src/models/llama-server/builds.js"
import { chooseAssets } from "../../src/models/llama-server/release.js"
import { amdTargetIn } from "../../src/models/llama-server/system.js"
import { ARCHIVE_NAMES } from "../support/releases.js"

const linux = (glibc, arch = "x64") => ({ platform: "linux", arch, glibc })
const SYSTEMS = {
  "Ubuntu 24.04": linux("2.39"),
  "Ubuntu 22.04": linux("2.35"),
  "Debian 12": linux("2.36"),
  "Ubuntu 24.04 on Arm": linux("2.39", "arm64"),
  Windows: { platform: "win32", arch: "x64" },
  "Windows on Arm": { platform: "win32", arch: "arm64" },
  "a Mac": { platform: "darwin", arch: "arm64" },
}
const nvidia = (cuda, ...capabilities) => ({ nvidia: { cuda, capabilities } })
const rocm = (hip, ...targets) => ({ rocm: { hip, targets } })
const GPUS = {
  "no GPU": {},
  "an RTX 3090, CUDA 13.0": nvidia("13.0", 86),
  "an RTX 4090, CUDA 12.2": nvidia("12.2", 89),
  "an RTX 5090, CUDA 13.0": nvidia("13.0", 120),
  "an RTX 5090, CUDA 12.8": nvidia("12.8", 120),
  "an RTX 2080, CUDA 12.2": nvidia("12.2", 75),
  "an H100, CUDA 13.0": nvidia("13.0", 90),
  "an H100, CUDA 13.2": nvidia("13.2", 90),
  "an H100, CUDA 13.10": nvidia("13.10", 90),
  "an RTX 3090 and a GTX 1080, CUDA 13.0": nvidia("13.0", 86, 61),
  "a K80, CUDA 11.4": nvidia("11.4", 37),
  "a GB10, CUDA 13.0": nvidia("13.0", 121),
  "an RX 7900 and ROCm": rocm("7.1", "gfx1100"),
  "an RX 7900 and an old ROCm": rocm("6.4", "gfx1100"),
  "an MI50 beside an integrated GPU, and ROCm": rocm("7.1", "gfx906", "gfx1036"),
  "ROCm and no GPU": rocm("7.1"),
  "an RTX 2080 beside an integrated GPU, and ROCm": { ...nvidia("12.2", 75), ...rocm("7.1", "gfx1036") },
}
const machineOf = (system, gpus) => ({ ...SYSTEMS[system], ...GPUS[gpus] })

describe("the archives", () => {
  test.each([
    ["a Mac", "no GPU", "macos-arm64"],
    ["Ubuntu 22.04", "no GPU", "ubuntu-vulkan-x64"],
    ["Windows on Arm", "no GPU", "win-vulkan-arm64"],
    ["Ubuntu 24.04", "an RTX 3090, CUDA 13.0", "ubuntu-cuda-13.4-x64 + ubuntu-cuda-13.4-x64"],
    ["Ubuntu 24.04", "an RTX 4090, CUDA 12.2", "ubuntu-cuda-12.8-x64 + ubuntu-cuda-12.8-x64"],
    ["Ubuntu 24.04", "an H100, CUDA 13.0", "ubuntu-cuda-12.8-x64 + ubuntu-cuda-12.8-x64"],
    ["Ubuntu 24.04", "an H100, CUDA 13.10", "ubuntu-cuda-13.4-x64 + ubuntu-cuda-13.4-x64"],
    ["Ubuntu 24.04", "an RTX 3090 and a GTX 1080, CUDA 13.0", "ubuntu-cuda-12.8-x64 + ubuntu-cuda-12.8-x64"],
    ["Ubuntu 24.04", "an RTX 2080, CUDA 12.2", "ubuntu-vulkan-x64"],
    ["Ubuntu 24.04", "a K80, CUDA 11.4", "ubuntu-vulkan-x64"],
    ["Ubuntu 24.04 on Arm", "a GB10, CUDA 13.0", "ubuntu-cuda-13.4-arm64 + ubuntu-cuda-13.4-arm64"],
    ["Ubuntu 22.04", "an RTX 3090, CUDA 13.0", "ubuntu-vulkan-x64 + ubuntu-cuda-13.4-x64"],
    ["Debian 12", "an H100, CUDA 13.0", "ubuntu-vulkan-x64 + ubuntu-cuda-12.8-x64"],
    ["Debian 12", "an RTX 4090, CUDA 12.2", "ubuntu-vulkan-x64 + ubuntu-cuda-12.8-x64"],
    ["Debian 12", "an RTX 2080, CUDA 12.2", "ubuntu-vulkan-x64"],
    ["Windows", "an RTX 5090, CUDA 13.0", "win-cuda-13.4-x64 + win-cuda-13.4-x64"],
    ["Windows", "an RTX 5090, CUDA 12.8", "win-cuda-12.4-x64 + win-cuda-12.4-x64"],
    ["Ubuntu 24.04", "an RX 7900 and ROCm", "ubuntu-rocm-10.0-x64"],
    ["Windows", "an RX 7900 and ROCm", "win-rocm-10.0-x64"],
    ["Ubuntu 22.04", "an RX 7900 and ROCm", "ubuntu-vulkan-x64"],
    ["Ubuntu 24.04", "an RX 7900 and an old ROCm", "ubuntu-vulkan-x64"],
    ["Ubuntu 24.04", "an MI50 beside an integrated GPU, and ROCm", "ubuntu-vulkan-x64"],
    ["Ubuntu 24.04", "ROCm and no GPU", "ubuntu-vulkan-x64"],
    ["Ubuntu 24.04", "an RTX 2080 beside an integrated GPU, and ROCm", "ubuntu-vulkan-x64"],
  ])("for %s with %s are %s", (system, gpus, expected) => {
    const machine = machineOf(system, gpus)
    const assets = ARCHIVE_NAMES.map((name) => ({ name }))
    const names = chooseAssets(assets, chooseBuild(machine), machine.arch).map(({ name }) => name)
    expect(names.map((name) => /-bin-(.*)\.(tar\.gz|zip)$/.exec(name)[1]).join(" + ")).toBe(expected)
    expect(names.map((name) => name.split("-")[0])).toEqual(["llama", "cudart"].slice(0, names.length))
  })

  test.each([
    [{ platform: "freebsd", arch: "x64" }, "has no build for freebsd on x64"],
    [linux("2.31"), "is built for glibc 2.35 or newer, and this system has 2.31"],
    [linux(undefined), "is built for glibc 2.35 or newer, and this system has none"],
    [linux("2.36", "arm64"), "is built for glibc 2.39 or newer, and this system has 2.36"],
  ])("are refused for %j", (machine, refusal) => {
    expect(chooseBuild(machine)).toEqual({ refusal })
  })
})

test("an AMD GPU's target is read from its node", () => {
  const targetOf = (version) => amdTargetIn(`simd_count 192\ngfx_target_version ${version}\nvendor_id 4098\n`)
  expect([110000, 90010, 100306, 0].map(targetOf)).toEqual(["gfx1100", "gfx90a", "gfx1036", undefined])
})

describe("doctor", () => {
  const on = (kind, module = undefined) => ({ gpu: { kind, module, names: ["Card"], memory: 8e9 } })
  const said = ({ level, text, advice }) => [level, text, advice].filter(Boolean).join(" | ")
  const [CUDA_12, CUDA_13] = [["libcudart.so.12"], ["cudart64_13.dll"]]

  test.each([
    ["no GPU", {}, [], /^ok \| none found; models run on the CPU/],
    ["no GPU", on("vulkan"), [], /^ok \| models run on Card, through the Vulkan backend, with 8.0 GB$/],
    [
      "an RTX 3090, CUDA 13.0",
      on("vulkan"),
      [],
      /^warn .*Vulkan.*CUDA is likely to be quicker.*pull llama-server/,
    ],
    ["an RTX 3090, CUDA 13.0", on("cuda"), [], /^ok .*CUDA backend/],
    ["an RTX 3090, CUDA 13.0", on("cuda"), CUDA_13, /^ok .*CUDA backend/],
    [
      "an RTX 3090, CUDA 13.0",
      { faults: { cuda: "no libcuda" } },
      CUDA_13,
      /^warn .*CUDA cannot be used: no libcuda/,
    ],
    ["an H100, CUDA 13.0", on("cuda"), [], /^warn .*too new for this driver.*pull llama-server/],
    ["an H100, CUDA 13.0", on("cuda", "/linux-x64-cuda-ext/libggml-cuda.so"), [], /^ok/],
    ["an H100, CUDA 13.0", on("cuda"), CUDA_12, /^ok/],
    ["an H100, CUDA 13.2", on("cuda"), [], /^ok/],
    ["an H100, CUDA 13.2", on("cuda"), CUDA_13, /^warn .*too new for this driver/],
    ["an RTX 2080, CUDA 12.2", on("vulkan"), [], /^warn .*has CUDA 12.2 \| Update NVIDIA's driver/],
    ["an RX 7900 and ROCm", on("vulkan"), [], /^warn .*ROCm is likely.*pull llama-server/],
    ["an RX 7900 and ROCm", on("rocm"), ["libggml-hip.so"], /^ok .*ROCm backend/],
  ])("on %s, running %j with %j pulled", (gpus, hardware, pulled, expected) => {
    const finding = checkGpu({ faults: {}, ...hardware }, machineOf("Ubuntu 24.04", gpus), pulled)
    expect(said(finding)).toMatch(expected)
  })

  test("names the missing Vulkan driver of a GPU", () => {
    const machine = { ...SYSTEMS["Debian 12"], hasRenderNode: true }
    const finding = checkGpu({ faults: { vulkan: "its driver finds no GPU" } }, machine, [])
    expect(said(finding)).toMatch(/^warn .*its driver finds no GPU \| Install the GPU's Vulkan driver/)
  })

  test("advises a build where no archive runs", () => {
    const adviceOn = (glibc) => checkLibraries({ folder: "npm", faults: {} }, linux(glibc)).text
    expect(adviceOn("2.34")).toMatch(/"dragoman pull llama-server --build"$/)
    expect(adviceOn("2.35")).toMatch(/"dragoman pull llama-server"$/)
  })
})
