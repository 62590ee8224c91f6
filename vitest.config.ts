import { defineConfig } from "vitest/config"

const patience = {
  testTimeout: 120_000,
  hookTimeout: 120_000,
  expect: { poll: { timeout: 20_000 } },
  chaiConfig: { truncateThreshold: 400 },
}

export default defineConfig({
  test: {
    globalSetup: "test/support/scratch.ts",
    // The default leaves a core idle, which on two cores means one file at a time.
    maxWorkers: "100%",
    projects: [
      {
        test: {
          name: "unit",
          include: ["test/**/*.test.ts"],
          exclude: ["test/{engine,real,clients,edge,browser,package,clouds,editors,postgres}/**"],
          ...patience,
        },
      },
      // The embedded engine, on small models that the tests write.
      { test: { name: "engine", include: ["test/engine/**/*.test.ts"], ...patience } },
      // Trained models, and a real llama-server. They want every core, so their files take turns.
      { test: { name: "real", include: ["test/real/*.test.ts"], fileParallelism: false, ...patience } },
      // Replicas on a real PostgreSQL.
      { test: { name: "postgres", include: ["test/postgres/*.test.ts"], ...patience } },
      // Real editors, and more assistants. These programs are slow to start.
      { test: { name: "editors", include: ["test/editors/*.test.ts"], ...patience, testTimeout: 300_000 } },
      // Real coding assistants, real workerd, a real browser, the package as users install it, and AWS's SDK.
      ...["clients", "edge", "browser", "package", "clouds"].map((name) => ({
        test: { name, include: [`test/${name}/*.test.ts`], ...patience },
      })),
    ],
  },
})
