import { existsSync } from "node:fs"
import { dirname, join } from "node:path"
import { expect, test } from "vitest"
import { ROOT } from "../support/processes.js"
import { run } from "../support/server.js"
import { PAGES, read } from "./pages.js"

const withoutCodeBlocks = (page) => read(page).replace(/^```.*?^```/gms, "")
const matches = (page, pattern) => [...withoutCodeBlocks(page).matchAll(pattern)].map(([, found]) => found)

/** The anchors that GitHub gives a page's headings. */
function anchorsOf(page) {
  return matches(page, /^#+ (.*)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  )
}

function leadsSomewhere(link, page) {
  const [file, anchor] = link.split("#")
  const target = file ? join(dirname(page), file) : page
  return existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor))
}

test.each(PAGES)("the links and source paths in %s exist", (page) => {
  const links = matches(page, /\]\((?!https?:)([^)]+)\)/g)
  expect(links.filter((link) => !leadsSomewhere(link, page))).toEqual([])
  const paths = matches(page, /`((?:src|adapters|scripts|test)\/[\w./-]+)`/g)
  expect(paths.filter((path) => !existsSync(join(ROOT, path)))).toEqual([])
})

test("the README links to every page", () => {
  const linked = ["README.md", ...matches("README.md", /\]\(([^)#]+)/g)]
  expect(PAGES.filter((page) => !linked.includes(page))).toEqual([])
})

test("the changelog's newest heading and --version give the package's version", async () => {
  const { version } = JSON.parse(read("package.json"))
  expect(matches("CHANGELOG.md", /^## (.*)/gm)[0]).toBe(version)
  expect((await run(["--version"])).stdout.trim()).toBe(version)
})
