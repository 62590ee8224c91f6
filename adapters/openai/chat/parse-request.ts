// The engine's self-check imports the parser from this path.
export { parseRequest } from "./inbound/parse-request.js"
