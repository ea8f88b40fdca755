### $x and $y are texts, and $n is a number. Every language has the same keys.

## Time

seconds = { $n ->
    [one] { $n } segundo
   *[other] { $n } segundos
    }
minutes = { $n ->
    [one] { $n } minuto
   *[other] { $n } minutos
    }
hours = { $n } horas
days = { $n } días
time-in = dentro de { $x }
time-ago = hace { $x }
time-now = ahora mismo

## States

state-draft = Borrador
state-pending = Pendiente
state-changes_requested = Cambios pedidos
state-approved = Aprobada
state-sending = Enviando
state-sent = Enviada
state-failed = Fallida
state-unknown = Sin confirmar
state-rejected = Rechazada
state-expired = Caducada
state-withdrawn = Retirada
standing-yours-alone = Solo falta tu aprobación.
standing-yours-too = Necesita más de una aprobación.
standing-yours-last = La tuya es la última aprobación que falta.
standing-not-yours = Otra persona ya dio la aprobación que tú podías dar.
standing-yours-step = Es tu turno. Después sigue otro paso.
standing-out-of-turn = Es el turno de otro paso. Aun así, puedes rechazarla o pedir cambios.
standing-read-only = Puedes leerla, pero no decidir.
standing-given = Ya la has aprobado. Falta alguien más.
standing-own = Se pidió en tu nombre, así que debe aprobarla otra persona.
standing-givers-own = Se pidió en nombre de la persona a la que suples, así que debe aprobarla otra persona.
standing-counted = Ya tiene la aprobación de tu suplente o de la persona a la que suples. Contáis una sola vez.
standing-too-late = Queda demasiado poco tiempo para aprobarla.
standing-draft = El agente no la ha terminado, así que aún no se pregunta a nadie.
standing-changes_requested = Ha vuelto al agente.
standing-approved = Todavía no ha salido.
standing-sending = Está en camino.
standing-repeating = No ha habido una respuesta clara, así que Visto lo está reintentando.
standing-confirming = No ha habido una respuesta clara, así que Visto está preguntando al destino si llegó.
standing-confirmed = Ya ha salido, y el destino ha confirmado que la tiene.
standing-sent = Ya ha salido.
standing-failed = No se pudo entregar.
standing-refused = El destino la rechazó.
standing-not-arrived = No llegó.
standing-agent-failed = El agente no pudo realizarla.
standing-facts-failed = No se realizó, porque el registro en el que se basaba ha cambiado o ya no existe.
standing-unchecked = Aprobada. Espera hasta que sus datos puedan leerse de nuevo.
standing-unknown = No se sabe si llegó.
standing-rejected = No se envió nada.
standing-expired = Se acabó el plazo y no se envió nada.
standing-withdrawn = El agente la retiró. No se envió nada.
standing-agent-removed = Se ha eliminado su agente. No se envió nada.
standing-tenant-removed = Su organización se ha eliminado. No se envió nada.

## A card

effect-mail = Si se aprueba, se envía este correo
effect-call = Si se aprueba, esto se envía a { $x }
effect-agent = Si se aprueba, el agente lo hace por sí mismo
effect-draft = Lo que el agente tiene por ahora
effect-approved = Lo que se aprobó
effect-past = Lo que se propuso
missing = Falta
is-true = Sí
is-false = No
record = Ficha:
exact = Lo que sale exactamente
part-Via = Vía
part-Call = Llamada
part-Header = Cabecera
part-Confirm = En caso de duda
part-Body = Cuerpo
part-Tool = Herramienta
part-Arguments = Argumentos
part-From = De
part-To = Para
part-Cc = Cc
part-Bcc = Cco
part-Reply-To = Responder a
part-Subject = Asunto
part-Text = Texto
part-HTML = HTML
part-Attached = Adjunto
formatted = El correo con formato
formatted-note = Aquí no se cargan imágenes de internet. Debajo va la versión sin formato, que también se envía.
erased = Borrada
erased-heading = El contenido se ha borrado
erased-text = Con él se borraron sus archivos, comentarios y respuestas. Abajo sigue constando quién decidió qué y cuándo.
restored = Atención: puede que esto ya se haya enviado.
restored-text = Visto se restauró desde una copia de seguridad, que no sabe qué ocurrió después. Compruébalo antes en el destino.
hidden = Atención: caracteres ocultos.
hidden-text = Cada uno va marcado con su código. Pueden cambiar cómo se lee el texto y se envían tal cual.
lookalike = Atención: letras engañosas en una dirección.
lookalike-text = Las letras marcadas no son las que parecen, así que esto podría llegar a otra persona.
reasons = En palabras del agente ({ $x })
fact-heading = En el registro: { $x }
fact-source = Leído por Visto de
fact-rechecked = Leído de nuevo, sin cambios:
fact-beside = { $x }, en el registro
fact-on-record = En el registro:
fact-same = coincide
fact-differs = no coincide
fact-none = no consta
fact-was = antes
fact-before = { $x }, antes
fact-informs = a título informativo
facts-changed = El registro ha cambiado.
facts-changed-text = No coincide con lo leído para la versión anterior, así que ninguna aprobación previa cuenta.
title-by-agent = El título entre comillas está en palabras del agente ({ $x }).
agents-title = Título del agente
rule-approve = Se aplica una regla de aprobación:
rule-reject = Se aplica una regla de rechazo:
rule-require = Una regla pide más aprobaciones:
expires = Caduca
approvals = { $x } de { $y } aprobaciones
approved-by = Aprobada por { $x }
need = Pendiente:
need-of = { $n ->
    [one] Falta una persona entre:
   *[other] Faltan { $n } personas entre:
    }
need-holder = { $n ->
    [one] Falta alguien con el permiso
   *[other] Faltan { $n } personas con el permiso
    }
need-later = Después,
need-later-of = { $n ->
    [one] Después, una de estas personas:
   *[other] Después, { $n } de estas personas:
    }
need-later-holder = { $n ->
    [one] Después, alguien con el permiso
   *[other] Después, { $n } personas con el permiso
    }
step = Paso { $n }
you = tú

## Deciding

approve = Aprobar
reject = Rechazar
request-changes = Pedir cambios
edit = Editar
decline = No aprobar…
comment = ¿Algo no está bien?
comment-hint = Dile al agente qué debe cambiar. El comentario también se guarda al aprobar o rechazar.
comment-optional = Comentario (opcional)
undo = Deshacer
undo-all = Deshacer todas
undo-goes = Sale en
undo-means = Al deshacer, la solicitud se rechaza y no se envía nada.
take-back = Rechazarla o pedir cambios anula la aprobación.
approval-counted = Tu aprobación ya cuenta
done-voided = Después hubo una versión nueva, así que tu aprobación ya no cuenta.
done-revised = Después hubo una versión nueva.
done-too-late = Ya era tarde para anular tu aprobación.
done-approve = { $x } la aprobó.
done-reject = { $x } la rechazó.
done-request_changes = { $x } pidió cambios.
resolve = ¿Llegó?
resolve-text = Se envió, pero no hubo una respuesta clara. Visto no se arriesga a enviarla dos veces. Compruébalo con quien debía recibirla y dinos qué pasó.
resolve-confirming = Visto está preguntando al destino, lo que lleva unos segundos. Si sabes qué pasó, puedes resolverla ya.
resolve-repeating = El destino reconoce los envíos repetidos, así que Visto sigue intentándolo y no tienes que hacer nada. Si sabes qué pasó, puedes resolverla ya.
resolve-how = ¿Cómo lo sabes? (opcional)
resolve-sent = Sí llegó
resolve-not-sent = No llegó; dejarla así
resolve-retry = No llegó; enviarla otra vez
retry-count = Para enviarla otra vez hacen falta { $y } personas, igual que para aprobarla. Por ahora van { $x } de { $y }.
retry-given = Tú ya lo has pedido. Falta alguien más.
retry-own = Se pidió en tu nombre, así que no puedes hacer que se envíe otra vez.
resolve-resent = Ya se ha reenviado. Envíos que pueden haber llegado: { $n }.
resolve-twice = Si en realidad llegó, enviarla otra vez puede duplicarla.
abandoned = El agente no conoce el resultado
replay-text = Visto intentó avisarle durante tres días y desistió. Reintentar solo avisa al agente: nada se envía dos veces.
replay = Reintentar

## The request page

finding-arrived = Visto preguntó al destino y la encontró allí.
finding-absent = Visto preguntó al destino y no la encontró allí. Aún podría aparecer.
finding-unanswered = Visto preguntó al destino, pero su respuesta no lo aclara.
last-attempt = Último intento:
last-recheck = Al leer los datos de nuevo:
destination-changed = Su destino cambió después de proponerse, así que no se envió.
destination-moved = Atención: su destino ha cambiado.
destination-moved-text = Se preparó para un destino que ya no está configurado así, de modo que el envío fallaría. Pide cambios para que el agente haga una versión nueva.
next-try = Próximo intento:
related = Otras solicitudes con esta referencia
was-sent = enviada
was-failed = falló
was-rejected = rechazada
was-expired = caducó
was-withdrawn = retirada
was-proposed = propuesta
changes = Qué ha cambiado desde la versión { $n }
changes-seen = Qué ha cambiado desde que viste la versión { $n }
no-changes = No ha cambiado ningún campo.
unchanged = … sin cambios …
summary = Resumen del agente
destination = Destino
file-removed = archivo anterior
file-added = archivo nuevo
asked = { $x } pidió:
stale = Esta solicitud ha cambiado.
stale-text = Estás viendo una versión anterior, así que sus botones están desactivados.
stale-resent = Alguien ha pedido enviarla otra vez. Estás viendo un intento anterior, así que sus botones están desactivados.
stale-open = Ver la nueva versión
agent = Agente
on-behalf = Para
agents-word = (según el agente)
action = Acción
reference = Referencia
scope = Ámbito
deadline = Plazo
revision = Versión
digest = Huella
next = Pasar a la siguiente solicitud
timeline = Cronología
times = ({ $n } veces)
answer = La respuesta del destino
the-rule = La regla «{ $x }»
event-proposed = { $x } la propuso
event-revised = { $x } hizo la versión { $n }
event-revised-facts = El registro había cambiado, así que no salió nada y Visto hizo la versión { $n }
event-recheck_failed = Los datos no se pudieron leer de nuevo
event-edited = { $x } la editó y creó la versión { $n }
event-approved = { $x } la aprobó
event-approval_given = { $x } dio su aprobación
event-approval_given-step = { $x } dio una aprobación en el paso { $y }
event-commented = { $x } comentó
event-approval_voided = La aprobación de { $x } ya no cuenta
event-approved-standing = La aprobación vigente de { $x } la dejó pasar
event-standing_given = { $x } aprobó también solicitudes posteriores como esta
event-standing_ended-revoked = { $x } revocó la aprobación vigente
event-standing_ended-taken_back = La aprobación vigente terminó junto con esta aprobación
event-standing_ended-grant_lost = La aprobación vigente terminó con el permiso de quien la dio
event-standing_ended-replaced = Una nueva aprobación vigente sustituyó a la anterior
event-standing_ended-facts_changed = La aprobación vigente terminó porque cambió un dato
event-standing_ended-erased = La aprobación vigente terminó con el borrado
event-standing_ended-restored = La aprobación vigente terminó porque Visto se restauró desde una copia de seguridad
event-claim_shortened = El encargo del agente termina con la clave con la que lo tomó
event-rejected = { $x } la rechazó
event-changes_requested = { $x } pidió cambios
event-decision_refused = No se admitió una decisión de { $x }
event-withdrawn = { $x } la retiró
event-withdrawn-agent-removed = Se retiró porque se eliminó su agente
event-withdrawn-tenant-removed = Se retiró porque su organización se eliminó
event-erased = Se borró su contenido ({ $x })
event-restored = Visto se restauró desde una copia de seguridad
event-expired = Caducó
event-claimable = El agente puede seguir adelante
event-claimed = { $x } empezó a realizarla
event-attempt_started = Empezó el envío
event-attempt_failed = Falló un intento
event-confirming = No hubo una respuesta clara, así que Visto empezó a preguntar al destino
event-confirmed-arrived = El destino confirmó que la tiene
event-not_confirmed-absent = El destino no la tenía cuando se le preguntó
event-not_confirmed-unanswered = Preguntar al destino no aclaró nada
event-sent = Se envió
event-failed = Falló
event-unknown = No hubo una respuesta clara
event-late_success = Una respuesta tardía lo confirmó
event-resolved-sent = { $x } comprobó que llegó
event-resolved-not_sent = { $x } comprobó que no llegó
event-retry_requested = { $x } solicitó que se envíe otra vez
event-retry_voided = La solicitud de { $x } de enviarla otra vez ya no cuenta
event-resolved-retry = { $x } pidió enviarla otra vez
event-continued = El agente recogió el resultado
event-no_branch = El agente no tenía un paso para este resultado
event-continuation_failed = No se pudo avisar al agente
event-continuation_overtaken = Un resultado nuevo sustituyó a otro anterior
event-abandoned = Visto dejó de intentar avisar al agente
event-replayed = { $x } pidió avisar de nuevo al agente
event-dismissed = { $x } descartó la incidencia

## Editing

edit-step = Editar · paso 1 de 2
preview-step = Vista previa · paso 2 de 2
edit-note = No se guarda ni se envía nada hasta que apruebes la vista previa.
edit-problem = Esto no es válido:
must-be-json = Debe ser JSON válido.
must-be-string = Debe ser una sola línea.
must-be-text = Debe ser texto.
must-be-email = Escribe una sola dirección de correo, como nombre@example.com.
must-be-url = Escribe una dirección web que empiece por https:// o http://.
must-be-integer = Escribe un número entero, sin separadores.
must-be-number = Escribe un número con punto decimal y sin otros separadores, como 89.10.
must-be-boolean = Elige sí o no.
must-be-date = Escribe una fecha, como 2027-01-08.
must-be-datetime = Escribe fecha y hora con su zona, como 2027-01-08T17:00:00+01:00.
must-be-filled = No puede quedar vacío.
must-be-at-least = Debe ser como mínimo { $x }.
must-be-at-most = Debe ser como máximo { $x }.
must-be-other = Esto no es válido ({ $x }).
must-have-at-least = Usa al menos { $x } caracteres.
must-have-at-most = Usa como máximo { $x } caracteres.
must-have-decimals = { $n ->
    [one] Escribe un número con punto decimal y un decimal como máximo.
   *[other] Escribe un número con punto decimal y { $n } decimales como máximo.
    }
one-per-line = uno por línea
no-choice = (sin valor)
preview = Vista previa
cancel = Cancelar
your-changes = Tus cambios
keep-editing = Seguir editando
show-formatted = Ver el correo con formato
preview-rejected = Una regla rechazaría esta versión. Cámbiala otra vez o cancela.
preview-others = Alguien más debe aprobar esta versión antes de que salga.
preview-facts = Tu edición se guardará como una versión nueva. Como el registro ha cambiado, después tendrás que aprobarla por separado.

## Batches

batch = Decidir varias a la vez
batch-offer = Decidir varias a la vez: { $x }
batch-text = Cada solicitud se muestra entera. Desmarca las que quieras dejar para después. Las que llevan un aviso o una versión nueva empiezan desmarcadas.
tick-all = Marcar todas
tick-none = Desmarcar todas
batch-reason = Motivo, para cada solicitud marcada (opcional)
batch-more = Hay más pendientes después de estas.
batch-approve = Aprobar las marcadas
batch-reject = Rechazar las marcadas
batch-done = Qué pasó con cada una
batch-skipped = Sin decidir. { $x }
batch-gone = Solicitudes que no se pudieron abrir y quedan sin decidir: { $n }.

## Aprobaciones vigentes

approve-standing = Aprobar estas durante la próxima hora
approve-standing-for = Aprobar estas durante { $x }
cover-also = Esta, y:
cover-which = { $n ->
    [one] una solicitud posterior de «{ $x }» de { $y }
   *[other] hasta { $n } solicitudes posteriores de «{ $x }» de { $y }
    }
cover-any = { $x }, digan lo que digan los campos.
cover-where = { $x }, siempre que { $y }. Los demás campos pueden decir cualquier cosa.
cover-in-scope = el ámbito sea «{ $x }»
cover-is = { $x } sea «{ $y }»
cover-absent = { $x } no figure
by-standing = { $x } (aprobación vigente)
standing-approvals = Aprobaciones vigentes
standing-approvals-text = Cada una deja pasar solicitudes posteriores en nombre de una persona, hasta que se agota su tiempo o su cupo.
standing-approvals-empty = No hay ninguna en vigor
standing-approvals-empty-text = Si una acción lo permite, la página de una solicitud ofrece aprobar durante un tiempo las que sean como ella.
cover-lead = Abarca
cover-hidden = Abarca solicitudes de «{ $x }» de { $y } que no puedes leer.
cover-ends = Termina
cover-ended = Ya no está en vigor
cover-used = Han pasado { $x } de { $y }
cover-origin = La solicitud que se aprobó
cover-more = Y { $n } más.
cover-gave = Esta aprobación se dio también para solicitudes posteriores.
cover-made = Una aprobación vigente la dejó pasar. Nadie la revisó.
cover-open = Ver lo que abarca
notice-no-standing = No se puede aprobar por un tiempo
notice-no-standing-text = La configuración de Visto o tu permiso han cambiado, así que no se hizo nada. Puedes aprobar solo esta solicitud.

## Suplentes

stand-ins = Suplentes
stand-ins-text = Un suplente decide en tu lugar, en las acciones que lo permiten, del primer día al último (UTC). Tú conservas tus permisos.
stand-ins-empty = Nadie ha designado un suplente.
stand-in-email = Su correo
stand-in-from = Primer día (vacío: ya)
stand-in-until = Último día
stand-in-add = Designar suplente
stand-in-for = { $x } suple a { $y }
stand-in-starts = Desde:
stand-in-end = Terminar
stand-in-here = Estás decidiendo en lugar de { $x }.
stand-in-now = Suples a { $x } hasta
in-place-of = { $x } (por { $y })
coverage-partial = Solo hace la suplencia en los ámbitos donde tiene algún permiso propio.
coverage-unknown = Nadie con esta dirección tiene permisos en estos ámbitos, así que puede que no tenga efecto. Revisa la dirección y confírmalo con esa persona.
flaw-stand_in = Escribe el correo de otra persona que esté dada de alta en Visto.
flaw-starts_at = Elige un día o déjalo vacío.
flaw-ends_at = Elige un día dentro de un año, no anterior a hoy ni al primer día.
flaw-most-stand-ins = Ya tienes el máximo de suplentes. Termina antes alguna suplencia.
flaw-cannot-delegate = Ninguno de tus propios permisos es de una acción que admita suplentes.

## Lists

requests = Solicitudes
shelf-waiting = Pendientes
shelf-attention = Incidencias
shelf-drafts = Borradores
shelf-all = Historial
search = Buscar
search-hint = Palabras o un id
filters = Filtros
any = Cualquiera
apply = Aplicar
filtered = Solo se muestran las solicitudes que coinciden.
clear = Ver todas
more = Ver más
empty-waiting = No tienes nada pendiente
empty-text-waiting = Las solicitudes nuevas aparecen aquí en cuanto llegan.
empty-attention = No hay incidencias
empty-text-attention = Aquí aparece lo que falla, lo que se atasca y lo que quizá no llegó.
empty-drafts = No hay borradores
empty-text-drafts = Aquí aparecen las solicitudes que un agente aún está completando o cambiando.
empty-all = Aún no hay solicitudes
empty-text-all = Cuando un agente proponga algo, aparecerá aquí.
empty-found = No se encontró nada
empty-found-text = Prueba con menos palabras o quita los filtros. Un filtro necesita el nombre o la dirección completos.
look-in-history = Buscar en el historial
empty-rest = No hay más
to-start = Volver al principio de la lista
index-behind = Aún se están indexando algunas solicitudes, así que pueden faltar resultados. Prueba de nuevo en un momento.
state = Estado
decider = Decidida por
proposed-from = Propuesta desde
proposed-to = Propuesta hasta
voided = Una aprobación anterior ya no cuenta.
voided-short = Hay que aprobarla de nuevo
cause-unknown = No hubo una respuesta clara, así que puede haber llegado o no.
cause-failed = Se aprobó, pero el envío falló.
cause-unreachable = Aprobada, pero no sale: no se puede contactar con el destino. Visto sigue intentándolo.
cause-unauthorized = Aprobada, pero no sale: el destino rechaza las credenciales de Visto. Visto sigue intentándolo.
cause-throttled = Aprobada, pero no sale: el destino pide ir más despacio. Visto sigue intentándolo.
cause-deferred = Aprobada, pero no sale: el destino no puede aceptarla ahora. Visto sigue intentándolo.
cause-unconfirmed = Aprobada, pero ningún intento ha tenido una respuesta clara. Visto sigue intentándolo, porque el destino descarta las repeticiones.
cause-unchecked = Aprobada, pero no sale: sus datos no pueden leerse de nuevo, y espera hasta que se pueda.
cause-delayed = Aprobada, pero no sale: sigue esperando su turno en el destino.
cause-unclaimed = Aprobada, pero el agente no la ha recogido.
cause-expired = Se aprobó, pero caducó antes de salir.
cause-unheld = Nadie que aún pueda aprobarla tiene el permiso { $x }.
cause-abandoned = El agente no se ha enterado del resultado.
unseen = Una solicitud que no puedes leer: { $x }
dismiss = Descartar
dismiss-all = Descartar todas las de esta página
dismiss-text = Al descartar una incidencia se oculta para todos y queda registrado. No detiene nada.
empty-grants = Aún no puedes ver solicitudes
empty-grants-text = Pide un permiso a quien administra Visto.
mailbox = Buzón de prueba
mailbox-short = Buzón
mailbox-text = Los últimos mensajes enviados al buzón integrado. No van a ningún otro sitio.
mailbox-empty = Aún no ha llegado nada
mailbox-empty-text = Aprueba una solicitud y aparecerá aquí.
its-request = Su solicitud

## The overview

overview = Resumen
overview-text = Las solicitudes que puedes ver, en los últimos 30 días.
volume = Solicitudes
volume-chart = Solicitudes por día
busiest-day = hasta { $n } al día
month-ago = Hace 29 días
today = Hoy
outcomes = Resultados
time-to-decide = Tiempo hasta decidir
median = mediana
no-decisions = Nadie ha decidido ninguna todavía.
fate-unchanged = Aprobadas sin cambios
fate-changed = Aprobadas con cambios
fate-by-rule = Aprobadas por una regla
fate-by-standing = Con una aprobación vigente
fate-failed = Aprobadas, pero el envío falló
fate-unconfirmed = Aprobadas, pero sin confirmar
fate-unsent = Aprobadas, pero no enviadas a tiempo
fate-rejected = Rechazadas
fate-expired = Caducadas
fate-unfinished = El agente no las terminó
fate-withdrawn = Retiradas
fate-open = Aún abiertas
wait-0 = <1 min
wait-1 = <10 min
wait-2 = <1 h
wait-3 = <8 h
wait-4 = <1 día
wait-5 = más
tip-rule = El { $n } % se aprobó sin cambios. Una regla podría aprobar las rutinarias.
advice = Una regla para las rutinarias
advice-evidence = Se aprobaron { $n } solicitudes así sin cambios.
advice-refusals = { $n ->
    [0] Ningún rechazo, edición ni petición de cambios la contradice.
    [one] No cubre la única solicitud que alguien rechazó, editó o devolvió.
   *[other] No cubre ninguna de las { $n } solicitudes que alguien rechazó, editó o devolvió.
    }
advice-erased = Otras más antiguas se borraron y no se han podido comprobar: { $n }.
advice-replay = Con esta regla, las últimas { $n } solicitudes habrían ido así:
advice-saves = Revisiones que ahorra
advice-approved = Aprobadas por una regla
advice-asked = Consultadas a una persona
advice-disagreements = Decididas en contra de una persona
advice-text = No se ha activado nada. La regla no lee texto libre, así que piensa si alguien debería leerlo. Quien administra Visto puede añadirla a la configuración y probarla con
tip-expiry = El { $n } % caducó. Da más plazo o pregunta a más personas.

## Pauses

pause = Pausar…
pauses = Pausas
pauses-all = Las { $n } pausas
paused = En pausa:
cover-all = todo
cover-agent = el agente { $x }
cover-action = la acción { $x }
cover-destination = el destino { $x }
cover-scope = el ámbito { $x }
held = Retenida
held-text = Saldrá cuando termine la pausa, salvo que antes caduque o se rechace.
held-pending-text = Se puede decidir, pero no saldrá hasta que termine la pausa.
cause-paused = Aprobada, pero retenida por una pausa puesta { $x }.
event-held = La retiene una pausa de { $x }
event-held-command-line = La retiene una pausa puesta desde la línea de comandos
event-rejected-command-line = Se rechazó desde la línea de comandos
event-released = Terminó la pausa
deed-paused = Pausa puesta
deed-resumed = Pausa terminada
pause-heading = Detener los envíos
pause-text = Nada de lo que cubre una pausa se envía, se reclama ni pasa directamente, aunque esté aprobado. Se sigue proponiendo y decidiendo, y los plazos siguen corriendo.
pause-reason = ¿Por qué? Lo leen los revisores y los agentes (opcional)
pause-chosen = Pausar lo elegido
pause-all = Pausar todo
pause-under-way = { $n ->
    [one] Una solicitud ya había empezado a salir, y aún puede llegar.
   *[other] { $n } solicitudes ya habían empezado a salir, y aún pueden llegar.
    }
rotate-pause = La clave se ha filtrado: pausar también el agente, para revisar lo que ya está aprobado
flaw-pause-all = Elige un agente, una acción, un destino o un ámbito, o pausa todo.
flaw-pause-agent = Ese agente ya no existe.
flaw-pause-action = Esta acción no está en la configuración.
flaw-pause-destination = Este destino no está en la configuración.
flaw-pause-scope = Escribe un solo ámbito, como clinica/norte, sin partes vacías.
flaw-pause-reason = Di el motivo en una línea de hasta 500 caracteres.
flaw-held-changed = Lo que saldría ha cambiado desde que abriste esta página. Revísalo de nuevo.
resume = Reanudar
resume-review = Revisar y reanudar…
resume-heading = Antes de reanudar
resume-count = { $n ->
    [0] No hay ninguna solicitud aprobada esperando a salir
    [one] Saldría una solicitud aprobada
   *[other] Saldrían { $n } solicitudes aprobadas
    }
resume-oldest = Estas son las { $n } más antiguas.
resume-in-doubt = Puede que un intento anterior haya llegado. Rechazarla solo evita más intentos.
resume-still-held = { $n ->
    [one] Otra pausa sigue reteniendo una más.
   *[other] Otras pausas siguen reteniendo { $n } más.
    }
resume-comment = Motivo, para cada solicitud rechazada (opcional)
resume-regardless = Continuar aunque vuelva a cambiar antes de que pulse
resume-rest = Rechazar las marcadas y dejar salir el resto
resume-reject-all = Rechazar todas y reanudar
resume-later = Mantener la pausa
resumed = La pausa ha terminado. Solicitudes liberadas: { $x }. Rechazadas: { $y }.
notice-no-pause = Esta pausa ha terminado
notice-no-pause-text = Alguien ya ha reanudado, así que no se ha hecho nada.

## Every page

skip = Saltar al contenido
nav = Principal
shortcuts = Atajos de teclado
key-move = Solicitud siguiente y anterior
key-approve = Ir a Aprobar y pulsarlo
key-comment = Comentar, para rechazar o pedir cambios
keys-on = Usar estos atajos
close = Cerrar
to-list = Volver a la lista
go-back = Volver
unsaved = Lo que escribiste no se guardó. Aquí lo tienes:
unsaved-edit = Si apruebas en esta página, estos cambios quedan fuera. Para seguir con ellos, pulsa Editar.
batch-typed = Escribiste algo en la página de esta solicitud. Ábrela para usarlo.
unsaved-use = Usar esto
unsaved-discard = Descartar
your-comment = Tu comentario
live-signed-out = Tu sesión ha terminado, así que esta página ya no se actualiza.
live-sign-in = Volver a entrar
live-away = No hay conexión con Visto, así que esta página puede estar desactualizada.
to-request = Abrir la solicitud tal como está
state-now = Ahora está:

## Refusals

notice-other = No se hizo nada
notice-other-text = No se pudo realizar. Vuelve atrás e inténtalo de nuevo.
notice-not_found = No encontrado
notice-not_found-text = Esta página no existe o no puedes verla.
notice-method_not_allowed = Esta página no se abre por sí sola
notice-method_not_allowed-text = Es parte de un formulario. Empieza de nuevo desde la lista.
notice-expired = Demasiado tarde: la solicitud ha caducado
notice-expired-text = Tu decisión no se registró y no se envió nada.
notice-no-time = Demasiado tarde
notice-no-time-text = No queda tiempo para enviarla dentro del plazo, así que no se hizo nada.
notice-stale_digest = Esta solicitud ha cambiado
notice-stale_digest-text = Estabas viendo una versión anterior, así que no se hizo nada. Lee la nueva.
notice-old-preview = La vista previa ya no vale
notice-old-preview-text = La configuración de Visto o un registro han cambiado, y aprobarías otra cosa. No se hizo nada. Vuelve atrás y repite la vista previa.
notice-old-attempt = Esta solicitud se ha intentado de nuevo
notice-old-attempt-text = Estabas viendo un intento anterior, así que no se hizo nada. Mira qué pasó con el nuevo.
notice-wrong_state = La situación ha cambiado
notice-wrong_state-text = Eso ya no es posible, así que no se hizo nada.
notice-out-of-turn = No es tu turno
notice-out-of-turn-text = Esta solicitud espera las aprobaciones de otro paso, así que no se hizo nada.
notice-forbidden = No puedes hacer eso
notice-forbidden-text = No se hizo nada.
notice-admins-only = Solo para administradores
notice-admins-only-text = Pide a quien administra Visto que haga el cambio.
notice-foreign-form-text = Este formulario es de una sesión anterior o no viene de tu bandeja. Abre la página de nuevo.
notice-invalid-text = Algo en el formulario no es correcto. Vuelve atrás y corrígelo.
notice-key_conflict-text = Ese nombre ya está en uso.
notice-too_large-text = El formulario es demasiado largo. Vuelve atrás y acórtalo.
notice-none-chosen-text = No marcaste ninguna solicitud. Vuelve atrás y marca al menos una.
notice-unavailable = Visto no puede responder ahora
notice-unavailable-text = Inténtalo de nuevo en un momento. Repetir una decisión es seguro: cuenta una sola vez.
notice-corrupt = Este registro no es fiable
notice-corrupt-text = Los datos guardados han sido alterados, así que no se usan. Avisa a quien administra Visto.
notice-used-link-text = Este enlace ya se usó o ha caducado.
notice-signed-in = Ya has entrado
notice-signed-in-text = Este enlace ya se usó o ha caducado. La sesión abierta aquí sigue siendo la misma.
notice-done-before = Esto ya se hizo
notice-done-before-text = El mismo formulario se envió antes, así que no se ha repetido.
notice-cut-short = Puede que esto ya se haya hecho
notice-cut-short-text = El mismo formulario se envió antes y su respuesta se perdió. Vuelve y compruébalo antes de repetirlo.
notice-no-longer-shown = Esto ya no se muestra
notice-no-longer-shown-text = Un secreto se muestra durante diez minutos, y solo en la sesión que lo creó. No ha cambiado. Si lo has perdido, crea otro.
notice-unknown-client = No se puede conectar este cliente
notice-unknown-client-text = No se ha permitido nada. Quita Visto del cliente y añádelo de nuevo.
notice-no-invitation = Esta persona ya ha entrado
notice-no-invitation-text = No hay invitación que sustituir, así que no se hizo nada.
notice-oidc-unreachable-text = No se puede contactar con el servicio de acceso. Inténtalo en un momento.
notice-oidc-lapsed-text = Ese acceso tardó demasiado o empezó en otro navegador. Empieza de nuevo.
notice-oidc-refused-text = El acceso no se completó. Inténtalo de nuevo.
notice-oidc-wrong-domain-text = Esa cuenta no es de tu organización. Elige tu cuenta de trabajo.
notice-oidc-too-many-groups-text = Tu cuenta está en demasiados grupos y no se pueden leer. Avisa a quien administra Visto.
notice-oidc-unverified-text = Esa cuenta no tiene un correo verificado. Entra con tu invitación y conéctala desde tu cuenta.
notice-oidc-not-invited-text = Esa cuenta no tiene acceso. Pide una invitación a quien administra Visto.
notice-oidc-taken-text = Esa cuenta o su dirección ya está conectada a otra. Consulta a quien administra Visto.
notice-unconfirmed = Vuelve a entrar
notice-unconfirmed-text = El permiso que necesitas aquí ha caducado, así que no se hizo nada.
unconfirmed = Hace tiempo que { $x } no confirma tus permisos, así que los que te dio han caducado.
unconfirmed-link = Vuelve a entrar con { $x }

## Signing in

sign-in = Entrar
sign-out = Salir
sign-in-text = Revisa lo que los agentes quieren hacer.
or = o
continue-with = Continuar con { $x }
email = Correo electrónico
mail-link = Enviarme un enlace
ask-for-link = Pide un enlace de acceso a quien administra Visto. Se crea con este comando:
link-text = Con este enlace entras como { $x }. Sirve una sola vez.
link-mailed = Revisa tu correo
link-mailed-text = Si { $x } puede entrar por correo, hay un enlace en camino. Sirve una vez, durante 15 minutos.
link-again = Usar otra dirección o pedirlo de nuevo
mail-sign-in-subject = Tu enlace para entrar en Visto
mail-sign-in-lead = Abre este enlace para entrar. Sirve una vez, durante 15 minutos.
mail-sign-in-end = Si no lo has pedido, puedes ignorar este correo.
mail-invitation-subject = Te han invitado a Visto
mail-invitation-lead = Te han invitado a revisar solicitudes en Visto. Abre este enlace para entrar.
mail-invitation-end = Sirve una vez, durante una semana.
mail-stand-in-subject = Te han designado suplente en Visto
mail-stand-in-lead = Alguien te ha pedido que decidas en su lugar. Esta página dice quién, y durante qué días:
mail-stand-in-end = Durante ese tiempo, lo que espere su decisión estará también en tu bandeja.
mail-access-subject = Te han invitado a Visto
mail-access-lead = Te han invitado a revisar solicitudes en Visto. Abre la bandeja y entra con esta dirección.
mail-access-end = Si ya has entrado antes, puedes hacerlo como siempre.

## A person's own page

account = Tu cuenta
grants = Permisos
connect = Conectar tu cuenta de { $x }
connected = Entras con { $x }.
another-account = Usar otra cuenta
not-connected = La cuenta no se conectó
still-signed-in = Tu sesión sigue abierta como { $x }.
confirmed-until = Sus permisos están confirmados hasta
disconnect = Desconectar
disconnect-from = Desconectar esta cuenta de { $x }…
disconnect-text = Los permisos que da terminan al instante, igual que las sesiones en otros navegadores.
source-hand = Concedido por quien administra Visto
source-group = De un grupo de { $x }
source-lapsed = De un grupo de { $x }, que no lo ha confirmado
source-application = De { $x }
source-application-lapsed = De { $x }, que no lo ha confirmado
grant-lapsed = Caducado
added-again = Se quitó a quien tenía antes esta dirección. Esta persona consta como { $x }.
preferences = En este navegador
language = Idioma
language-en = English
language-es = Español
theme = Apariencia
theme-auto = Automática
theme-light = Clara
theme-dark = Oscura
save = Guardar
tokens = Tokens de API
tokens-text = Un token permite a un programa actuar en tu nombre. Nunca se lo des a un agente.
token-label = ¿Para qué es?
token-last-day = Último día (opcional)
token-made-at = Creado:
token-used = Último uso:
token-unused = No consta ningún uso
token-ends = Caduca:
token-endless = Sin fecha de caducidad
flaw-expires_at = Elige un día entre hoy y dentro de diez años, o déjalo vacío.
token-add = Crear un token
token-unnamed = Desde la línea de comandos
token-made = Tu nuevo token
revoke = Revocar
shown-once = Cópialo ahora. No se volverá a mostrar.
shown-briefly = Cópialo ahora. Esta página lo muestra durante diez minutos, y solo a ti.
copy = Copiar
copied = Copiado
copy-failed = No se pudo copiar. Está seleccionado para que lo copies.
secret-token = Token
secret-key = Clave
secret-webhook = Secreto de webhook
secret-link = Enlace de acceso
secret-code = Mensaje
finished = Listo

## Administration

admin = Administración
admin-short = Admin
people = Personas
agents = Agentes
journal = Cambios
administrator = Administra
invited = Invitación abierta
no-grants = Sin permisos
invite-someone = Invitar a alguien
invite = Invitar
invite-again = Invitar de nuevo
invited-text = Todavía no ha entrado.
invitation-expired = Invitación caducada
invitation-expired-text = Su enlace ya no sirve.
check-grants = Revisar permisos
doubt-no-action = no corresponde a ninguna acción. Revisa cómo está escrito, salvo que los agentes lo nombren en sus solicitudes.
doubt-not-the-role = no corresponde a ninguna acción ni permite administrar. Eso es un rol, que se da más abajo.
doubt-malformed = parece mal escrito. Revócalo y concede cada permiso y cada ámbito por separado.
invitation-made = Invitación para { $x }
invitation-mailed = Le hemos enviado un enlace que sirve una vez, durante una semana.
invitation-pass-on = No se envió ningún correo, así que pásale tú este enlace. Sirve una vez, durante una semana.
invitation-told = Se le ha enviado un correo con la forma de entrar.
invitation-undelivered = Ya tiene sus permisos, pero no se ha enviado ningún correo. Dile que abra este sitio y entre.
permission = Permiso
permissions = Permisos
scope-optional = Solo en este ámbito (opcional)
grant = Conceder
admin-role = Administra: gestiona personas y agentes
admin-give = Dar el rol de administración
admin-take = Quitar el rol de administración
tenant = Organización
tenant-administrator = Administra una organización
tenant-admin-role = Gestiona las personas, los agentes y los ajustes de una organización, y nada fuera de ella.
admin-of = Administra { $x }
admin-of-optional = Administra esta organización (opcional)
admin-of-give = Dar el rol
take-away = Quitar
remove-from-tenant-text = Pierde al instante todos sus permisos aquí. Sus decisiones anteriores quedan registradas.
flaw-admin_of = Escribe el ámbito de una organización, como clinic/north, sin comas, @ sueltas ni partes vacías.
flaw-admin_of-in-tenant = Escribe el ámbito de tu organización, o uno dentro de él.
flaw-scope-outside = Escribe el ámbito de tu organización, o uno dentro de él.
flaw-scopes-in-tenant = Escribe en cada línea el ámbito de tu organización, o uno dentro de él. Debe haber al menos uno.
flaw-callbacks-in-tenant = Solo quien administra toda la instalación puede añadir una URL de aviso.
flaw-name-in-tenant = Usa de 1 a 55 letras, dígitos, _ . y -, sin espacios ni acentos.
flaw-no-permission = Marca al menos un permiso.
flaw-too-many-invitations = Se han enviado demasiadas invitaciones. Vuelve a intentarlo en un minuto.
tenants = Organizaciones
tenant-settings = Ajustes
tenant-scope = Ámbito de una organización
open-tenant = Abrir
no-tenants = Aún no hay ninguna organización
no-tenants-text = Una organización es un ámbito con sus propias credenciales, canales y acciones.
flaw-no-tenant = No hay ninguna organización con este ámbito.
setting-group = Tipo
setting-destinations = Destino
setting-channels = Canal
setting-actions = Acción
not-filled-in = Sin rellenar
not-in-force = Esto no está en vigor:
settings-saved = Guardado. Ya está en vigor.
vars-text = Una casilla vacía toma el valor predeterminado.
secrets-text = Un secreto nunca se muestra. Deja sus asteriscos como están para conservarlo, o escribe uno nuevo.
as-json = Editar como JSON
save-json = Guardar el JSON
add-setting = Añadir un destino, un canal o una acción
remove-setting = Eliminar esto
remove-setting-text = Las solicitudes que lo necesitan ya no se podrán proponer ni enviar, y sus secretos se pierden.
flaw-part-taken = Ya hay uno con este nombre.
flaw-part-changed = Alguien ha cambiado esto desde que abriste la página. Guarda otra vez para sustituir su cambio por el tuyo, o vuelve a abrir la página para verlo.
delete = Eliminar
delete-tenant = Eliminar esta organización
delete-tenant-text = Sus solicitudes abiertas se retiran, sus secretos se destruyen y quienes la administran pierden su rol.
try-it = Probar
try-it-text = Usa los ajustes guardados y no envía ningún mensaje.
tried-works = Funciona.
tried-nothing = Este no sale de Visto, así que no hay nada con lo que conectar.
tried-answers = Se ha conectado y ha respondido con el estado { $x }. Solo una solicitud real muestra si acepta el mensaje.
tried-refused = Se ha conectado, pero ha rechazado la credencial con el estado { $x }.
tried-unwell = Se ha conectado, pero ha respondido con el estado { $x }. Revisa la dirección.
tried-fails = No funciona.
tried-silent = No ha llegado ninguna respuesta a tiempo.
tried-not-in-force = No está en vigor. Corrígelo primero.
remove = Eliminar
remove-person = Eliminar a esta persona
remove-person-text = Sus sesiones y tokens terminan al instante. Sus decisiones anteriores se conservan.
actions = Acciones
scopes = Ámbitos
callbacks = URL de aviso
unlimited = Sin límite
none-means-all = vacío para no limitar
name = Nombre
name-rule = Letras, cifras, _ . y -
form-refused = No se hizo nada. Mira la nota junto a lo que escribiste.
flaw-line = Línea { $x }, «{ $y }»:
flaw-item = «{ $x }»:
flaw-too-many = Esta lista es demasiado larga. Admite hasta 1000 entradas.
flaw-email = Escribe una sola dirección de correo, como nombre@example.com.
flaw-listed = Esta persona ya está en la lista. Abre su página para cambiar sus permisos o renovar una invitación que no haya usado.
flaw-too-many-links = Demasiados intentos. Usa un enlace que ya tengas o inténtalo dentro de un cuarto de hora.
flaw-permission = Escribe un solo permiso, como offers.approve, sin espacios, comas ni @. El ámbito tiene su propia casilla.
flaw-scope = Escribe un solo ámbito, como clinica/norte, sin comas, @ sueltas ni partes vacías. Si son varios, concede cada uno por separado.
flaw-scope-alone = Marca los permisos que tendrá en este ámbito o deja el ámbito vacío.
flaw-name = Usa de 1 a 64 letras, cifras, _ . y -, sin espacios ni tildes.
flaw-name-taken = Ya hay un agente con este nombre. Elige otro o cambia la clave de ese.
flaw-actions = Esta acción ya no está en la configuración.
flaw-scopes = Escribe un ámbito en cada línea, como clinica/norte, sin comas, @ sueltas ni partes vacías.
flaw-callbacks = Escribe una dirección web que empiece por https:// o http://, sin contraseña, ? ni #.
flaw-changed-meanwhile = Alguien ha cambiado este agente desde que abriste la página. Estos son sus límites ahora. Guarda de nuevo para sustituirlos por los tuyos.
flaw-label = Indica para qué es el token, en una línea de hasta 255 caracteres.
flaw-most-tokens = Ya tienes el máximo de tokens. Revoca uno primero.
add-agent = Añadir un agente
add = Añadir
agent-keys = Claves de { $x }
change-agent = Cambiar sus límites
change-agent-text = Su clave no cambia y sus solicitudes abiertas aún se pueden decidir.
client = Cliente MCP:
client-allowed = Permitido por { $x },
client-disconnect = Desconectar
consent = ¿Conectar un cliente MCP?
consent-name = Dice llamarse
consent-origin = El acceso va a
consent-site = Cualquiera puede elegir ese nombre. Permítelo solo si acabas de iniciarlo tú y conoces ese sitio.
consent-local = Es un programa de este dispositivo, y cualquier programa puede elegir ese nombre. Permítelo solo si acabas de iniciarlo tú.
consent-agent = Dejar que actúe como el agente
consent-limits = Qué puede hacer cada agente
consent-no-agents = Necesita un agente en cuyo nombre actuar y aún no hay ninguno. Añade uno y vuelve a cargar esta página.
consent-text = Podrá crear y leer las solicitudes de ese agente y usar las herramientas que no necesitan aprobación. Nunca podrá aprobar. Puedes desconectarlo en la página de agentes.
consent-allow = Permitir
consent-deny = Denegar
flaw-no-agent = Elige uno de los agentes.
calls = Llamadas
calls-text = Estas llamadas pasaron a un servidor MCP sin aprobación. Su contenido no se guarda.
calls-none = Aún no ha pasado ninguna llamada.
rotate-agent = Cambiar su clave
rotate-agent-text = La clave y el secreto de webhook actuales dejan de funcionar al instante, igual que sus clientes MCP.
rotate-overlap = Mejor, que sigan funcionando 24 horas más
rotate = Cambiar
remove-agent = Eliminar este agente
remove-agent-text = Su clave deja de funcionar y sus solicitudes abiertas se retiran.
remove-agent-ask = ¿Eliminar { $x } para siempre?
remove-agent-open = { $n ->
    [one] Ahora tiene { $n } abierta.
   *[other] Ahora tiene { $n } abiertas.
    }
keys = Claves
management-keys = Claves de gestión
management-keys-text = Con una clave de gestión, el servidor de tu producto gestiona organizaciones, personas y agentes. No lee ni decide ninguna solicitud, pero puede dar permisos, así que protégela como el acceso de quien administra.
management-key-made = Clave de gestión { $x }
add-key = Añadir una clave de gestión
old-key-until = La clave anterior funciona hasta
rotate-key = Cambiar esta clave
rotate-key-text = La clave actual deja de funcionar al instante.
rotate-key-overlap = Dejar que funcione 24 horas más
remove-key = Eliminar esta clave
remove-key-text = Deja de funcionar al instante. Las organizaciones, las personas y los agentes que creó se conservan.
flaw-key-name-taken = Ya hay una clave de gestión con este nombre. Elige otro, o cambia esa clave.
by = por { $x }
by-command-line = desde la línea de comandos
deed-person_added = Persona añadida
deed-person_invited = Persona invitada
deed-person_changed = Permisos cambiados
deed-person_removed = Persona eliminada
deed-link_made = Enlace de acceso creado
deed-account_connected = Cuenta conectada
deed-agent_added = Agente añadido
deed-agent_changed = Agente modificado
deed-agent_rotated = Clave cambiada
deed-agent_removed = Agente eliminado
deed-client_connected = Cliente MCP permitido
deed-client_disconnected = Cliente MCP desconectado
deed-tenant_added = Organización añadida
deed-tenant_changed = Organización modificada
deed-tenant_removed = Organización eliminada
deed-management_key_added = Clave de gestión añadida
deed-management_key_rotated = Clave de gestión cambiada
deed-management_key_removed = Clave de gestión eliminada
deed-token_added = Token creado
deed-delegation_added = Suplente designado
deed-delegation_changed = Permisos del suplente reducidos
deed-delegation_ended = Suplencia terminada
deed-token_revoked = Token revocado
