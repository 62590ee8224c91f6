import { defineConfig } from "vitest/config"

// The recorders run under Vitest because the support code that they share with the tests does.
export default defineConfig({
  test: {
    globalSetup: "test/support/scratch.ts",
    include: ["test/compatibility/record/record-*.ts"],
    testTimeout: 120_000,
  },
})
