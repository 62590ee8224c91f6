import type { Message, Schema } from "./contestant.js"

// What a coding agent asks for all day: a file written again, with a small change.

// Its strings have single quotes. A small model changes double ones to avoid escapes, and then quotes nothing.
const FILE = `import csv
from collections import defaultdict


def load_orders(path):
    """Read the orders from a CSV file, skipping rows that have no customer."""
    orders = []
    with open(path, newline='') as handle:
        for row in csv.DictReader(handle):
            if not row['customer']:
                continue
            orders.append((row['customer'], float(row['price']), int(row['quantity'])))
    return orders


def totals_by_customer(orders):
    """Add up what each customer has spent."""
    totals = defaultdict(float)
    for customer, price, quantity in orders:
        totals[customer] += price * quantity
    return dict(totals)


def best_customers(totals, limit=3):
    """The customers who have spent the most, from the highest down."""
    ranked = sorted(totals.items(), key=lambda item: item[1], reverse=True)
    return ranked[:limit]


def main():
    totals = totals_by_customer(load_orders('orders.csv'))
    for customer, amount in best_customers(totals):
        print(f'{customer:<20} {amount:>10.2f}')
`

const TASK = `Rename the parameter limit to count, and change nothing else.\n\nreport.py:\n${FILE}`

/** Enough for the whole file. */
export const COPY_TOKENS = 400

export function rewrite(salt: string): Message[] {
  return [
    { role: "system", content: `${salt} You edit code. Reply with the whole new file, and nothing else.` },
    { role: "user", content: TASK },
  ]
}

/**
 * The call's arguments are asked for as a response format. The servers would write tools into the prompt in
 * different ways, and this gives each the same prompt and the same kind of grammar.
 */
export const EDIT_SCHEMA: Schema = {
  type: "object",
  properties: { path: { type: "string" }, content: { type: "string" } },
  required: ["path", "content"],
  additionalProperties: false,
}

export function editCall(salt: string): Message[] {
  const example = 'def greet(who):\n    """Say hello."""\n    print("Hello", who)\n'
  return [
    {
      role: "system",
      content: `${salt} You edit code by calling write_file. Reply with its arguments, as JSON.`,
    },
    {
      role: "user",
      content: `Rename the parameter who to name, and change nothing else.\n\ngreet.py:\n${example}`,
    },
    {
      role: "assistant",
      content: `{"path": "greet.py", "content": ${JSON.stringify(example.replaceAll("who", "name"))}}`,
    },
    { role: "user", content: TASK },
  ]
}

/** Whether an answer holds most of the file's lines, as they are or with JSON's escapes. */
export function isCopy(answer: string): boolean {
  const lines = FILE.split("\n").filter(Boolean)
  const kept = lines.filter(
    (line) => answer.includes(line) || answer.includes(JSON.stringify(line).slice(1, -1)),
  )
  return kept.length > lines.length * 0.7
}
