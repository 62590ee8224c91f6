export {
  type ConfiguredSettings as Pinned,
  parseConfiguredSettings as parsePinned,
} from "./configured-settings.js"
