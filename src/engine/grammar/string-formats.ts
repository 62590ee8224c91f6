const DAY = "((0[1-9]|1[0-2])-(0[1-9]|1\\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
const LEAP_DAY = "(\\d\\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29"
const DATE = `(\\d{4}-${DAY}|${LEAP_DAY})`
const TIME = "([01]\\d|2[0-3]):[0-5]\\d:[0-5]\\d(\\.\\d{1,9})?(Z|[+-]([01]\\d|2[0-3]):[0-5]\\d)"
const OCTET = "(25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)"
const LABEL = "[a-zA-Z0-9]([a-zA-Z0-9-]{0,38}[a-zA-Z0-9])?"
const URI_CHAR = "([a-zA-Z0-9._~!$&'()*+,;=:@-]|%[0-9A-F]{2})"
const URI_PATH = `(/(${URI_CHAR}|/)*)?`
const URI_END = `(\\?(${URI_CHAR}|[/?])*)?(#(${URI_CHAR}|[/?])*)?`

/** A pattern for each `format` that is enforced. Each admits valid values only, and all the usual ones. */
export const STRING_FORMATS: Record<string, string> = {
  date: `^${DATE}$`,
  time: `^${TIME}$`,
  "date-time": `^${DATE}T${TIME}$`,
  uuid: "^[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}$",
  ipv4: `^${OCTET}(\\.${OCTET}){3}$`,
  hostname: `^${LABEL}(\\.${LABEL}){0,5}$`,
  email: `^[\\w+-]{1,20}(\\.[\\w+-]{1,20}){0,2}@${LABEL}(\\.${LABEL}){1,4}$`,
  uri: `^[a-z][a-z0-9+.-]{0,20}:(//[a-zA-Z0-9.-]+(:\\d{1,5})?${URI_PATH}|///(${URI_CHAR}|/)*|${URI_CHAR}+${URI_PATH})${URI_END}$`,
}
