import type { JsonObject } from "../../util/json.js"
import { choice, type Define, integer, integers, list, object, seconds, text } from "../definition.js"
import { defineMembers, type Member } from "./toolset.js"

const POINT = object({ type: choice(["coordinate"]), x: integer(), y: integer() })
const ELEMENT = object({ type: choice(["ref"]), ref: text("From browser_read_page or browser_find.") })
const TARGET = { anyOf: [ELEMENT, POINT] }
const DURATION = seconds("Seconds, at most 30.")
const KEYS = text("Such as Enter or ctrl+a.")

/** A member that acts on the active tab, or on the one that `tab_id` names. */
function onTab(description: string, required: JsonObject = {}, optional: JsonObject = {}): Member {
  return { description, parameters: object(required, { ...optional, tab_id: text() }) }
}

function click(description: string): Member {
  return onTab(description, { target: TARGET }, { modifiers: text("Keys to hold, such as shift.") })
}

function optIn(member: Member): Member {
  return { ...member, optIn: true }
}

function members(): Record<string, Member> {
  return {
    navigate: onTab("Opens a page.", { url: text("A URL, or one of back, forward and reload.") }),
    list_tabs: { description: "Lists the open tabs.", parameters: object({}) },
    new_tab: { description: "Opens an empty tab.", parameters: object({}) },
    switch_tab: { description: "Makes a tab the active one.", parameters: object({ tab_id: text() }) },
    close_tab: { description: "Closes a tab.", parameters: object({ tab_id: text() }) },
    read_page: onTab(
      "Lists the page's elements, each with a ref by which other calls can name it.",
      {},
      {
        filter: choice(["interactive", "all"], "Only controls, or also what is scrolled out of view."),
        ref: text("Lists only what is inside this element."),
        depth: integer("How many levels to list."),
      },
    ),
    get_page_text: onTab("Returns the page's text."),
    find: onTab("Returns the refs of the elements that fit a description.", { query: text() }),
    form_input: onTab("Gives a form's field a value.", {
      target: ELEMENT,
      value: { anyOf: [text(), { type: "number" }, { type: "boolean" }] },
    }),
    screenshot: onTab("Shows the visible part of the page. Coordinates are pixels of this picture."),
    zoom: onTab("Shows a region enlarged.", { region: integers(4, "[left, top, right, bottom].") }),
    left_click: click("Clicks an element or a point."),
    right_click: click("Right-clicks."),
    middle_click: click("Middle-clicks."),
    double_click: click("Double-clicks."),
    triple_click: click("Clicks three times."),
    hover: onTab("Rests the pointer on an element or a point.", { target: TARGET }),
    mouse_move: onTab("Moves the pointer.", { target: POINT }),
    left_mouse_down: onTab("Presses the left button and holds it.", { target: POINT }),
    left_mouse_up: onTab("Releases the left button.", { target: POINT }),
    left_click_drag: onTab("Drags from one point to another.", { from: POINT, target: POINT }),
    scroll: onTab(
      "Turns the wheel over a point.",
      { target: POINT, scroll_direction: choice(["up", "down", "left", "right"]) },
      { scroll_amount: integer("Notches, from 1 to 10.") },
    ),
    scroll_to: onTab("Brings an element into view.", { target: ELEMENT }),
    type: onTab("Types into the element that has the focus.", { text: text() }),
    key: onTab("Presses keys.", { text: KEYS }, { repeat: integer("How many times.") }),
    hold_key: onTab("Keeps a key pressed.", { text: KEYS, duration: DURATION }),
    wait: onTab("Pauses.", { duration: DURATION }),
    read_console: optIn(onTab("Returns the page's console messages.")),
    read_network: optIn(onTab("Returns the page's network requests.")),
    javascript_exec: optIn(onTab("Runs JavaScript in the page.", { text: text("The code.") })),
    file_upload: optIn(
      onTab(
        "Puts files into a file field, by their paths or by the ids that you were given.",
        { target: ELEMENT },
        { paths: list(text()), document_ids: list(text()) },
      ),
    ),
  }
}

export const defineBrowserToolset: Define = (tool, path) => defineMembers("browser", members(), tool, path)
