export * from "./usage-route.js"
