import * as z from "zod"
import { omit, pick } from "../../util/json.js"
import { check } from "../../util/validate.js"
import {
  type Command,
  choice,
  type Define,
  integer,
  integers,
  object,
  seconds,
  text,
  withCommands,
} from "../definition.js"
import { defineMembers, type Member } from "./toolset.js"

const PARAMETERS = {
  start_coordinate: integers(2, "[x, y] where a drag begins."),
  scroll_direction: choice(["up", "down", "left", "right"]),
  scroll_amount: integer("Notches of the wheel."),
  coordinate: integers(2, "[x, y] in pixels from the top left corner of a screenshot."),
  text: text("What to type, or keys such as Return or ctrl+s. With the mouse: keys to hold meanwhile."),
  duration: seconds("Seconds."),
  repeat: integer("How many times."),
  region: integers(4, "[left, top, right, bottom] in pixels."),
}

const IN_EVERY_VERSION: Record<string, Command> = {
  screenshot: ["see the screen"],
  cursor_position: ["get the pointer's position"],
  type: ["type text", ["text"]],
  key: ["press a key or a combination", ["text"]],
  mouse_move: ["move the pointer", ["coordinate"]],
}

/** In the first version, a click happens where the pointer is. */
const FIRST_ACTIONS: Record<string, Command> = {
  ...IN_EVERY_VERSION,
  left_click: ["click where the pointer is"],
  right_click: ["right-click there"],
  middle_click: ["middle-click there"],
  double_click: ["double-click there"],
  left_click_drag: ["drag from there to a point", ["coordinate"]],
}

const ACTIONS: Record<string, Command> = {
  ...IN_EVERY_VERSION,
  left_click: ["click", ["coordinate"], ["text"]],
  right_click: ["right-click", ["coordinate"], ["text"]],
  middle_click: ["middle-click", ["coordinate"], ["text"]],
  double_click: ["double-click", ["coordinate"], ["text"]],
  triple_click: ["click three times", ["coordinate"], ["text"]],
  left_click_drag: ["drag from one point to another", ["start_coordinate", "coordinate"], ["text"]],
  left_mouse_down: ["press the left button and hold it"],
  left_mouse_up: ["release the left button"],
  scroll: ["turn the wheel", ["scroll_direction", "scroll_amount"], ["coordinate", "text"]],
  hold_key: ["keep a key pressed", ["text", "duration"]],
  wait: ["pause", ["duration"]],
  zoom: ["see a part of the screen enlarged", ["region"]],
}

const displaySchema = z.object({ display_width_px: z.number(), display_height_px: z.number() })

function computer(actions: Record<string, Command>): Define {
  return (tool, path) => {
    const { display_width_px: width, display_height_px: height } = check(displaySchema, tool, path)
    const definition = withCommands({
      name: "computer",
      summary:
        `Uses the mouse and keyboard of a desktop of ${width} by ${height} pixels. ` +
        "Take a screenshot before you act, and another to see the effect.",
      selector: "action",
      commands: tool.enable_zoom ? actions : (omit(actions, ["zoom"]) as typeof actions),
      parameters: PARAMETERS,
    })
    return [{ ...definition, controlsScreen: true }]
  }
}

export const defineFirstComputer = computer(FIRST_ACTIONS)
export const defineComputer = computer(ACTIONS)

function memberFor([does, needs = [], allows = []]: Command): Member {
  return {
    description: `On the desktop: ${does}.`,
    parameters: object(pick(PARAMETERS, needs), pick(PARAMETERS, allows)),
  }
}

export const defineComputerToolset: Define = (tool, path) => {
  const key: Command = ["press a key or a combination", ["text"], ["repeat"]]
  const members = Object.entries({ ...ACTIONS, key }).map(([name, action]) => [name, memberFor(action)])
  return defineMembers("computer", Object.fromEntries(members), tool, path)
}
