/** The few words that are the relay's own. All others come from the gate, in the channel's language. */

const ENGLISH = {
  send: "Send",
  byReply: "Your next message to me, within ten minutes, is the answer.",
  byMention: "Reply in this thread and mention me, or write to me in private, within ten minutes.",
  byCommand: "Answer with the command /visto, within ten minutes.",
  commandHelp: "Use this command for the code from your account page in Visto, or after pressing Request changes.",
  failed: "That may not have gone through. Try again, or decide in Visto: a repeated decision counts once.",
};

export type Words = typeof ENGLISH;

const SPANISH: Words = {
  send: "Enviar",
  byReply: "Tu siguiente mensaje, si llega en diez minutos, será la respuesta.",
  byMention: "Responde en este hilo y mencióname, o escríbeme en privado, en los próximos diez minutos.",
  byCommand: "Responde con el comando /visto en los próximos diez minutos.",
  commandHelp: "Usa este comando para el código de la página de tu cuenta en Visto, o después de pedir cambios.",
  failed:
    "Puede que no se haya registrado. Inténtalo otra vez o decide en Visto: una decisión repetida cuenta una vez.",
};

export function words(language: string): Words {
  return language === "es" ? SPANISH : ENGLISH;
}
