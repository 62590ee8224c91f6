import { JobRunner } from "../../jobs/runner.js"
import { Records } from "../../storage/durable/records.js"
import type { Bindings } from "./bindings.js"
import { deploymentFor } from "./deployment.js"
import { RUNNER_NAME } from "./records-binding.js"

/** Cloudflare unloads an object that gets no events, and counts its limits on CPU and subrequests from the latest. */
const ALARM_MS = 5000

/**
 * The class behind the binding RECORDS. One of its objects is the store. The other runs the jobs, and uses the store
 * as the Worker does, so that their requests take none of the store's time or memory.
 */
export class RecordsOrRunner extends Records {
  readonly #bindings = this.env as Bindings
  readonly #runner = new JobRunner(() => deploymentFor(this.#bindings).jobHost, console.warn, RUNNER_NAME)

  /** The alarm keeps the object alive while there are jobs, and starts it again after a deploy. */
  async wakeJobs(): Promise<void> {
    await this.ctx.storage.setAlarm(Date.now() + ALARM_MS)
    this.#runner.wake()
  }

  override async alarm(): Promise<void> {
    if (!this.ctx.id.equals(this.#bindings.RECORDS.idFromName(RUNNER_NAME))) return super.alarm()
    // An alarm that throws is repeated only six times, and a wrong configuration may last longer.
    if (!(await this.#isQueueEmpty().catch(() => false))) await this.wakeJobs()
  }

  async #isQueueEmpty(): Promise<boolean> {
    return deploymentFor(this.#bindings).jobHost.store.isEmpty()
  }
}
