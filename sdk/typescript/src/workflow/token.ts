/** A waiting request's thread is its hook's token. The prefix keeps the route away from the application's other hooks. */
export const TOKEN_PREFIX = "visto:";
