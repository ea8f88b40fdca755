/**
 * Where a service has no escape, a space of no width breaks the pattern that it looks for. The gate has already turned
 * each of an agent's own hidden characters into a visible mark, so these cannot be confused with them.
 */

const GAP = "\u200b";

/** The Chat SDK replaces `{{emoji:…}}` in every text, and Teams replaces `{{DATE(…)}}` and `{{TIME(…)}}`. */
export function withoutPlaceholders(text: string): string {
  return text.replaceAll(/\{(?=\{(?:emoji:|date\(|time\())/gi, `{${GAP}`);
}

/** A bare email address stays as it is, since people copy it. */
export function withoutLinks(text: string): string {
  const isEmail = (word: string): boolean => word.includes("@") && !word.includes("/");
  return text.replaceAll(/[^\s"<>,;]+/g, (word) =>
    isEmail(word) ? word : word.replaceAll(/:(?=\/\/)|\.(?=\p{L}{2})/gu, `$&${GAP}`),
  );
}

/** For a text between fences of three backticks, which no backtick of its own may join or imitate. */
export function withoutFences(text: string): string {
  return text.replaceAll("`", `${GAP}\`${GAP}`);
}
