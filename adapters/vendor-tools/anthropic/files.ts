import { type Command, type Define, integer, integers, text, withCommands } from "../definition.js"

// The text editor and the memory, which share most of their commands.

const PARAMETERS = {
  path: text("The file or folder."),
  view_range: integers(2, "The first and the last line, counted from 1. A last line of -1 means the end."),
  file_text: text("The whole content of the file."),
  old_str: text("Text that occurs exactly once in the file, with its white space."),
  insert_line: integer("The line after which to insert. With 0, the text goes first."),
  new_str: text("The new text. It may be empty."),
  insert_text: text("The text to insert."),
  old_path: text("The present path."),
  new_path: text("The path that it gets."),
}

const COMMANDS: Record<string, Command> = {
  view: ["show a file with line numbers, or list a folder", ["path"], ["view_range"]],
  create: ["write a whole file", ["path", "file_text"]],
  str_replace: ["replace old_str with new_str", ["path", "old_str", "new_str"]],
  insert: ["add lines to a file", ["path", "insert_line", "insert_text"]],
}

const EARLY_COMMANDS: Record<string, Command> = {
  ...COMMANDS,
  insert: ["add lines to a file", ["path", "insert_line", "new_str"]],
  undo_edit: ["take back the last change to a file", ["path"]],
}

function editor(name: string, commands: Record<string, Command>): Define {
  return ({ max_characters: most }) => {
    const limit = most ? ` A view is cut after ${most} characters, so read a long file in ranges.` : ""
    const summary = `Reads and changes text files. Look at a file before you change it.${limit}`
    return [withCommands({ name, summary, selector: "command", commands, parameters: PARAMETERS })]
  }
}

export const defineEarlyEditor = editor("str_replace_editor", EARLY_COMMANDS)
export const defineEditor = editor("str_replace_based_edit_tool", COMMANDS)

export const defineMemory: Define = () => [
  withCommands({
    name: "memory",
    summary:
      "Your own notes, which outlast this conversation. They are files, and every path starts with /memories. " +
      "Begin a task by viewing /memories, and write down what you will need later.",
    selector: "command",
    commands: {
      ...COMMANDS,
      delete: ["remove a file or folder", ["path"]],
      rename: ["move a file or folder", ["old_path", "new_path"]],
    },
    parameters: PARAMETERS,
  }),
]
