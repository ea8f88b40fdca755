export { Gate, type GateOptions } from "./gate.ts";
export { Child, freePort, scratch, until } from "./process.ts";
export { type Mail, Mailpit, startPostgres } from "./services.ts";
export { buildNitro, startNitro, untilStepsAreRecorded } from "./nitro.ts";
