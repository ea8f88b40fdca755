export { processLock, type ThreadLock } from "../thread-lock.js";
export { type ApprovalOptions, requireApproval } from "./node.js";
export { Resumer, type ResumerOptions } from "./resumer.js";
export { ApprovalAnnotation } from "./state.js";
