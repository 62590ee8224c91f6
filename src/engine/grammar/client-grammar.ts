import { invalid } from "../../../adapters/internal/errors.js"
import { Budget, TooCostly } from "./budget.js"
import { compileFragment, type Fragment } from "./gbnf/compile.js"
import { GbnfSyntaxError } from "./gbnf/parse.js"

/** Compiles a request's own GBNF. Unlike a schema it cannot be relaxed, so a costly one is refused. */
export function compileClientGrammar(gbnf: string): Fragment {
  let reason = ""
  // A grammar that cannot be factored may still be cheap enough as it is written.
  for (const factor of [true, false]) {
    try {
      return compileFragment(gbnf, new Budget(), { factor })
    } catch (error) {
      if (error instanceof GbnfSyntaxError) throw invalid("grammar", `is not valid GBNF: ${error.message}`)
      if (!(error instanceof TooCostly)) throw error
      reason = error.message
    }
  }
  throw invalid("grammar", `would take too long to follow: ${reason}`)
}
