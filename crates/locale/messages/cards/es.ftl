## Cards in chat and email

card-ask = Necesita aprobación
card-stand_in = Se necesita aprobación: estás haciendo una suplencia
card-standing = «Aprobar estas durante la próxima hora» también aprueba:
card-standing-given = Esa aprobación se dio también para solicitudes posteriores como esta. Visto muestra lo que abarca.
card-turn = Se necesita aprobación: el paso siguiente
card-turn-text = Es el turno del paso { $n }.
card-step-done = { $n }. { $x } ✓
card-step-now = { $n }. { $x } (ahora)
card-step-later = { $n }. { $x }
card-escalation = Escalada: sigue sin decidirse
card-reminder = Recordatorio: sigue sin decidirse
card-alert-failed = Requiere atención: el envío falló
card-alert-unknown = Requiere atención: no hubo una respuesta clara
card-alert-delayed = Requiere atención: aprobada, pero no sale
card-alert-unclaimed = Requiere atención: aprobada, pero sin recoger
card-alert-expired = Requiere atención: aprobada, pero caducó
card-alert-unheld = Requiere atención: nadie puede aprobar una solicitud
card-alert-abandoned = Requiere atención: no se pudo avisar al agente
card-voided = Necesita aprobación de nuevo
card-replaced = Sustituida
card-replaced-text = La versión { $x } ha sustituido a esta.
card-erased = Su contenido se ha borrado.
card-too-long = Aquí no cabe entera, así que solo se puede leer y aprobar en Visto.
card-withheld = Este canal no está configurado para mostrar su ámbito, así que solo se puede leer y decidir en Visto.
card-passkey = Exige una llave de acceso, así que solo se puede aprobar en Visto.
card-without-files = Sus archivos no están aquí, así que solo se puede aprobar en Visto.
card-in-message = ({ $n } caracteres, que se muestran en el mensaje de abajo)
part-Body-short = Cuerpo, donde ⟦…⟧ representa un texto de arriba
part-Arguments-short = Argumentos, donde ⟦…⟧ representa un texto de arriba
card-held = Retenida por una pausa puesta { $x }. Saldrá cuando termine.
card-held-pending = Si se aprueba, quedará retenida por una pausa puesta { $x }.
card-retrying = Un intento no llegó y Visto lo está reintentando.
card-reject-by = Rechazada por { $x }
card-request_changes-by = Cambios pedidos por { $x }
card-rule = la regla «{ $x }»
card-record = Ficha
card-open = Abrir en Visto
card-mail-open = Ábrela en Visto. Abrir este enlace no decide nada:
group-waiting = { $n ->
    [one] Hay una solicitud más por decidir
   *[other] Hay { $n } solicitudes por decidir
    }
group-wrong = { $n ->
    [one] Una solicitud requiere atención
   *[other] { $n } solicitudes requieren atención
    }
group-more = Y { $n } más.
group-why = Llegaron muchas a la vez, así que no tienen tarjeta propia. Todas están en la bandeja.
event-reminded = Tocaba un recordatorio
event-escalated = Se escaló

## Answers to a press. Telegram shows 200 characters.

press-counted = Tu decisión ya cuenta.
press-what = ¿Qué debe cambiar?
press-send = Enviar
press-reply = responde a este mensaje con lo que debe cambiar.
press-comment = Di qué debe cambiar, en un texto de hasta { $n } caracteres.
press-no-standing = No puedes aprobar solicitudes posteriores con esta, así que no se hizo nada. Pulsa Aprobar para aprobar solo esta.
press-expired = Demasiado tarde: esta solicitud ha caducado. No se envió nada.
press-stale = Esta tarjeta es de una versión anterior, así que no se hizo nada. Lee la nueva.
press-moved-on = Eso ya no es posible, así que no se hizo nada. Estado de la solicitud: { $x }.
press-repeat = Ya lo habías hecho, y cuenta una sola vez. Estado de la solicitud: { $x }.
press-out-of-turn = No es tu turno de aprobar, así que no se hizo nada. Puedes rechazarla o pedir cambios en cualquier momento.
press-passkey = Esta solicitud exige tu llave de acceso, así que no se hizo nada. Ábrela en Visto para aprobarla.
press-not-whole = Esta tarjeta no muestra la solicitud entera, así que no puede aprobarla. Ábrela en Visto.
press-unknown = Este botón no corresponde a ninguna solicitud, así que no se hizo nada.
press-failed = Puede que no se haya registrado. Inténtalo otra vez o decide en Visto: una decisión repetida cuenta una sola vez.
press-forbidden = No tienes permiso para decidir esta solicitud, así que no se hizo nada.
press-not-member = Esta cuenta no consta aquí como la de alguien que pueda decidir. Abre la solicitud en la bandeja, donde también puedes vincular tu cuenta.
press-unconfirmed = Tu permiso ha caducado, así que no se hizo nada. Vuelve a entrar en la bandeja con tu cuenta de trabajo y pulsa de nuevo.
press-slack-unlisted = No se hizo nada: tu cuenta de Slack no está vinculada a nadie en Visto. Pide a un administrador que te añada.
press-slack-outsider = No se hizo nada: tu cuenta de Slack no está vinculada a nadie en Visto, y solo se reconoce por su correo confirmado a los miembros de pleno derecho de este espacio. Pide a un administrador que la vincule.
press-slack-shared = No se hizo nada: tu cuenta de Slack está vinculada a más de una persona en Visto. Avisa a un administrador.
press-unlinked = No se hizo nada: esta cuenta no está vinculada a nadie en Visto. Pide allí un código, en la página de tu cuenta, y envíaselo al bot.
press-telegram-unlinked = No se hizo nada: tu cuenta de Telegram no está vinculada a nadie en Visto. Vincúlala allí, en la página de tu cuenta.

## Linking a chat account

chat-link = Vincular { $x }
chat-unlink = Desvincular { $x }
chat-text = Vincula tu cuenta de { $x } para decidir desde sus tarjetas.
chat-is-linked = Tu cuenta de { $x } está vinculada y puede decidir en tu nombre.
chat-code-text = Envía esto al bot en un chat privado. Sirve una vez, durante 10 minutos. Quien lo envíe podrá decidir en tu nombre, así que no se lo enseñes a nadie.
chat-taken = Esta cuenta está vinculada a otra persona, que antes debe desvincularla en la página de su cuenta.
telegram-open = Abrir @{ $x }
chat-linked = Vinculada. Ahora decides aquí como { $x }.
telegram-taken = Esta cuenta de Telegram está vinculada a otra persona, que antes debe desvincularla en la página de su cuenta.
chat-code-bad = Ese código ya se usó o ha caducado. Pide otro en la página de tu cuenta en Visto.
chat-code-public = Este chat lo leen otras personas, así que ese código ya no sirve. Pide otro y envíamelo en privado.
telegram-help = Los mensajes no deciden nada: usa los botones de una tarjeta. Para vincular tu cuenta, pide un código en la página de tu cuenta en Visto.
telegram-chat = El id de este chat es { $x }
deed-account_disconnected = Cuenta desconectada

## Failing channels

channel-posting = El canal «{ $x }» está fallando.
channel-listening = El canal «{ $x }» no recibe las pulsaciones.
channel-text-posting = Todas las solicitudes siguen aquí, en la bandeja.
channel-text-listening = Decide aquí, en la bandeja, hasta que se arregle.
channel-since = Desde
