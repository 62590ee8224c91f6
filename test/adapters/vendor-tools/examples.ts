// One call of each tool: the function that the model sees, its arguments, and what the client gets.

const DISPLAY = { name: "computer", display_width_px: 1024, display_height_px: 768 }

const named = (tool, input) => ({ tool, name: tool.name, input })
const editor = (version, name, input) => named({ type: `text_editor_${version}`, name }, input)
const member = (toolset, name, input) => ({
  tool: { type: `${toolset}_toolset_20260801` },
  name: `${toolset}_${name}`,
  input,
  block: { name, toolset_name: toolset },
})

export const ANTHROPIC_CALLS = [
  named({ type: "bash_20241022", name: "bash" }, { restart: true }),
  named({ type: "bash_20250124", name: "bash" }, { command: "ls -l" }),
  editor("20241022", "str_replace_editor", { command: "undo_edit", path: "/a" }),
  editor("20250124", "str_replace_editor", { command: "insert", path: "/a", insert_line: 0, new_str: "b" }),
  editor("20250429", "str_replace_based_edit_tool", {
    command: "str_replace",
    path: "/a",
    old_str: "b",
    new_str: "",
  }),
  editor("20250728", "str_replace_based_edit_tool", { command: "view", path: "/a", view_range: [1, -1] }),
  named({ type: "memory_20250818", name: "memory" }, { command: "rename", old_path: "/a", new_path: "/b" }),
  named({ type: "computer_20241022", ...DISPLAY }, { action: "left_click" }),
  named({ type: "computer_20250124", ...DISPLAY }, { action: "left_click", coordinate: [0, 0] }),
  named(
    { type: "computer_20251124", ...DISPLAY, enable_zoom: true },
    { action: "zoom", region: [1, 2, 3, 4] },
  ),
  named({ type: "wait_20261101", name: "wait" }, { timeout_seconds: 1.5 }),
  member("computer", "key", { text: "Tab", repeat: 2 }),
  member("browser", "left_click", { target: { type: "ref", ref: "ref_7" } }),
]

/** A PNG of one pixel. */
export const SCREENSHOT =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

const SEEN = {
  name: "computer",
  output: {
    type: "computer_call_output",
    output: { type: "computer_screenshot", image_url: `data:image/png;base64,${SCREENSHOT}` },
  },
  read: [SCREENSHOT],
}
const CLICK = { type: "click", x: 3, y: 4, button: "left" }
const PATCH = { type: "update_file", path: "a.txt", diff: "@@\n-old\n+new\n" }

/** `read` lists what the model must find in the output. */
export const RESPONSES_CALLS = [
  {
    tool: { type: "shell" },
    name: "shell",
    values: { commands: ["ls", "sleep 9"], timeout_ms: 500 },
    item: {
      type: "shell_call",
      action: { commands: ["ls", "sleep 9"], timeout_ms: 500, max_output_length: null },
      environment: null,
    },
    output: {
      type: "shell_call_output",
      output: [
        { stdout: "a.txt", stderr: "b: denied", outcome: { type: "exit", exit_code: 2 } },
        { stdout: "", stderr: "", outcome: { type: "timeout" } },
      ],
    },
    read: ["Exit code: 2", "a.txt", "b: denied", "Command 2. Timed out."],
  },
  {
    tool: { type: "local_shell" },
    name: "local_shell",
    values: { command: ["ls", "-a"], working_directory: "/srv" },
    item: {
      type: "local_shell_call",
      action: { type: "exec", command: ["ls", "-a"], env: {}, working_directory: "/srv" },
    },
    output: { type: "local_shell_call_output", output: "a.txt" },
    read: ["a.txt"],
  },
  {
    tool: { type: "apply_patch" },
    name: "apply_patch",
    values: PATCH,
    item: { type: "apply_patch_call", operation: PATCH },
    output: { type: "apply_patch_call_output", status: "failed", output: "No such file" },
    read: ["The patch failed.", "No such file"],
  },
  {
    ...SEEN,
    tool: { type: "computer" },
    values: { actions: [CLICK, { type: "double_click", x: 1, y: 2 }] },
    item: {
      type: "computer_call",
      actions: [CLICK, { type: "double_click", x: 1, y: 2, keys: null }],
      pending_safety_checks: [],
    },
  },
  {
    ...SEEN,
    tool: { type: "computer_use_preview", display_width: 800, display_height: 600, environment: "browser" },
    values: { action: CLICK },
    item: { type: "computer_call", action: CLICK, pending_safety_checks: [] },
  },
]
