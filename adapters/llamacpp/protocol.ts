export const LLAMACPP = "llamacpp"
