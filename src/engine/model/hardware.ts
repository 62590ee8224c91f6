export { detectHardware } from "./detect-hardware.js"
