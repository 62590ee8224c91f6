import type { FormatResponse } from "../../base.js"
import { incompleteReplyError } from "../../stream/fold.js"
import { InteractionBuilder } from "./build-interaction.js"
import type { Interaction } from "./types.js"

export const writeReply: FormatResponse<Interaction> = ({ choices: [choice], usage }, request, context) => {
  if (!choice) throw incompleteReplyError()
  const builder = new InteractionBuilder(request, context)
  for (const part of choice.parts) builder.add(part)
  builder.addGrounding(choice.finish, 0)
  return builder.finish(choice.finish, usage)
}
