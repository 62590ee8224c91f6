import type { VNode } from "preact"
import { useState } from "preact/hooks"
import type { Overview, ProviderModels } from "../../api.js"
import { useResource } from "../use-resource.js"

/** The value of the option for typing a name. No model has it. */
const OTHER = ""

type ModelChoice = ReturnType<typeof useModelChoice>

/** The configured models, and those that providers list. Providers are asked only once `isShown` is true. */
export function useModelChoice({ models, providers }: Overview, isShown = true) {
  const [chosen, choose] = useState<string>()
  const listed = useResource<ProviderModels[]>(isShown ? "/inspector/models" : undefined, {
    revision: providers.join(),
  })
  const configured = { provider: "Configured", names: models.map(({ name }) => name) }
  const groups = [configured, ...(listed.data ?? [])].filter(({ names }) => names.length > 0)
  const usual = models.find(({ isDefault }) => isDefault)?.name ?? groups[0]?.names[0] ?? ""
  return { name: chosen ?? usual, groups, choose }
}

/** A provider takes names that it does not list, so one can be typed too. */
export function ModelPicker({ name, groups, choose }: ModelChoice): VNode {
  const [wantsOther, setWantsOther] = useState(false)
  const isTyped = wantsOther || !groups.some(({ names }) => names.includes(name))

  function change(value: string, isOther: boolean): void {
    setWantsOther(isOther)
    choose(value)
  }

  return (
    <>
      <label class="field wide">
        <span>Model</span>
        <select
          aria-label="Model"
          title={name}
          value={isTyped ? OTHER : name}
          onChange={({ currentTarget }) => change(currentTarget.value, currentTarget.value === OTHER)}
        >
          {groups.map(({ provider, names }) => (
            <optgroup key={provider} label={provider}>
              {names.map((option) => (
                <option key={option} value={option}>
                  {option}
                </option>
              ))}
            </optgroup>
          ))}
          <option value={OTHER}>Another name…</option>
        </select>
      </label>
      {isTyped && (
        <label class="field wide">
          <span>Model's name</span>
          <input
            value={name}
            required
            spellcheck={false}
            placeholder="provider/model"
            onInput={({ currentTarget }) => change(currentTarget.value, true)}
          />
        </label>
      )}
    </>
  )
}
