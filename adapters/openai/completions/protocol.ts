export const COMPLETIONS = "openai-completions"

/** Mistral's fill-in-the-middle route. Continue calls it on any server. */
export const FIM_PATH = "/v1/fim/completions"
