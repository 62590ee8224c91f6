export const COMPLETIONS = "openai-completions"

/** Mistral's route for filling in the middle, which Continue asks of any server. */
export const FIM_PATH = "/v1/fim/completions"
