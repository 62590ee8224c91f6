export type Variables = Record<string, string | undefined>

const ENCODINGS = { "http/protobuf": "protobuf", "http/json": "json" } as const
const SAMPLERS = ["always_on", "always_off", "traceidratio"] as const

/** OpenTelemetry's standard variables, as far as they apply to us. */
export interface TraceSettings {
  url: string
  encoding: "protobuf" | "json"
  /** Both are lists of `name=value`, in which a later one wins. */
  headers: string
  resource: string
  sampler: { root: (typeof SAMPLERS)[number]; followsParent: boolean; ratio: number }
  batchDelayMs?: number
}

/** `undefined` if traces are off. Throws if the variables ask for something that we cannot do. */
export function readTraceSettings(env: Variables): TraceSettings | undefined {
  const read = (name: string): string | undefined => env[`OTEL_${name}`]?.trim() || undefined
  const exporters = read("TRACES_EXPORTER")?.toLowerCase()
  const [base, own] = [read("EXPORTER_OTLP_ENDPOINT"), read("EXPORTER_OTLP_TRACES_ENDPOINT")]
  const wanted = exporters ? exporters.includes("otlp") : base || own
  if (!wanted || read("SDK_DISABLED")?.toLowerCase() === "true") return undefined

  const url = own ?? `${(base ?? "http://localhost:4318").replace(/\/$/, "")}/v1/traces`
  if (!/^https?:\/\//.test(url) || !URL.canParse(url))
    throw new Error("the OTLP endpoint must be a URL that starts with http:// or https://")
  const protocol = read("EXPORTER_OTLP_TRACES_PROTOCOL") ?? read("EXPORTER_OTLP_PROTOCOL") ?? "http/protobuf"
  if (!Object.hasOwn(ENCODINGS, protocol))
    throw new Error(`the OTLP protocol is "${protocol}", and must be http/protobuf or http/json`)
  const sampler = read("TRACES_SAMPLER")?.toLowerCase() ?? "parentbased_always_on"
  const root = SAMPLERS.find((name) => name === sampler.replace(/^parentbased_/, ""))
  const ratio = Number(read("TRACES_SAMPLER_ARG") ?? 1)
  if (!root)
    throw new Error(
      `OTEL_TRACES_SAMPLER is "${sampler}", and must be one of ${SAMPLERS.join(", ")}, with or without parentbased_`,
    )
  if (root === "traceidratio" && !(ratio >= 0 && ratio <= 1))
    throw new Error("OTEL_TRACES_SAMPLER_ARG must be from 0 to 1")
  const service = read("SERVICE_NAME")
  return {
    url,
    encoding: ENCODINGS[protocol as keyof typeof ENCODINGS],
    headers: [read("EXPORTER_OTLP_HEADERS"), read("EXPORTER_OTLP_TRACES_HEADERS")].join(),
    resource: [
      "service.name=dragoman",
      read("RESOURCE_ATTRIBUTES"),
      service && `service.name=${encodeURIComponent(service)}`,
    ].join(),
    sampler: { root, followsParent: root !== sampler, ratio },
    batchDelayMs: Number(read("BSP_SCHEDULE_DELAY")) || undefined,
  }
}
