export { Visto } from "./client.js";
export {
  ConflictError,
  ExpiredError,
  ForbiddenError,
  InvalidError,
  KeyConflictError,
  LeaseLostError,
  MalformedError,
  NothingDone,
  NotFoundError,
  PausedError,
  RateLimitedError,
  StaleDigestError,
  TooLargeError,
  UnauthenticatedError,
  UnavailableError,
  UnreportedError,
  VistoError,
  AwaitingApprovalError,
  BadWebhookError,
  WrongStateError,
} from "./errors.js";
export type { Act, GuardOptions } from "./guard.js";
export { ExactNumber, type Json, parseJson, stringifyJson } from "./json.js";
export type {
  Agent,
  AgentLimits,
  AgentSecrets,
  Invitation,
  Passkey,
  Person,
  Roles,
  Tenant,
  TenantPage,
  TenantSettings,
} from "./management.js";
export type { ClientOptions } from "./transport.js";
export type * from "./types.js";
export { verifyWebhook } from "./webhook.js";
export { type Handler, work, type WorkOptions } from "./worker.js";
