## Cards in chat and email

card-ask = Approval needed
card-stand_in = Approval needed: you are standing in
card-standing = “Approve these for the next hour” also approves:
card-standing-given = That approval was given for later requests like it too. Visto shows what it covers.
card-turn = Approval needed: the next step
card-turn-text = It is the turn of step { $n }.
card-step-done = { $n }. { $x } ✓
card-step-now = { $n }. { $x } (now)
card-step-later = { $n }. { $x }
card-escalation = Escalated: still waiting for a decision
card-reminder = Reminder: still waiting for a decision
card-alert-failed = Needs attention: the delivery failed
card-alert-unknown = Needs attention: no clear answer came back
card-alert-delayed = Needs attention: approved, but not going out
card-alert-unclaimed = Needs attention: approved, but not claimed
card-alert-expired = Needs attention: approved, but expired
card-alert-unheld = Needs attention: nobody can approve a request
card-alert-abandoned = Needs attention: the agent could not be told
card-voided = Approval needed again
card-replaced = Replaced
card-replaced-text = Revision { $x } has taken the place of this one.
card-erased = Its content was erased.
card-too-long = This cannot be shown whole here, so it can be read and approved only in Visto.
card-withheld = This channel is not set up to show its scope, so it can be read and decided only in Visto.
card-passkey = It needs a passkey, so it can be approved only in Visto.
card-without-files = Its files are not here, so it can be approved only in Visto.
card-in-message = ({ $n } characters, shown in the message below)
part-Body-short = Body, where ⟦…⟧ stands for a text above
part-Arguments-short = Arguments, where ⟦…⟧ stands for a text above
card-held = Held by a pause that was made { $x }. It goes out when that ends.
card-held-pending = If approved, it is held by a pause that was made { $x }.
card-retrying = An attempt did not get through, and Visto is trying again.
card-reject-by = Rejected by { $x }
card-request_changes-by = Changes requested by { $x }
card-rule = the rule “{ $x }”
card-record = Record
card-open = Open in Visto
card-mail-open = Open it in Visto. Opening this link decides nothing:
group-waiting = { $n ->
    [one] One more request is waiting for a decision
   *[other] { $n } requests are waiting for a decision
    }
group-wrong = { $n ->
    [one] One request needs attention
   *[other] { $n } requests need attention
    }
group-more = And { $n } more.
group-why = Many came at once, so they get no cards of their own. All of them are in the inbox.
event-reminded = A reminder was due
event-escalated = It was escalated

## Answers to a press. Telegram shows 200 characters.

press-counted = Your decision is in.
press-what = What should change?
press-send = Send
press-reply = reply to this message with what should change.
press-comment = Say what should change, in up to { $n } characters of text.
press-no-standing = You cannot approve later requests with this one, so nothing was done. Press Approve to approve it alone.
press-expired = Too late: this request has expired. Nothing was sent.
press-stale = This card is of an earlier revision, so nothing was done. Read the new one.
press-moved-on = That is no longer possible, so nothing was done. The request is now: { $x }.
press-repeat = You had already done that, and it counts once. The request is now: { $x }.
press-out-of-turn = It is not your turn to approve, so nothing was done. You can reject it or ask for changes at any time.
press-passkey = This request needs your passkey, so nothing was done. Open it in Visto to approve it.
press-not-whole = This card does not show the whole request, so it cannot approve it. Open it in Visto.
press-unknown = This button belongs to no request here, so nothing was done.
press-failed = That may not have gone through. Try again, or decide in Visto: a repeated decision counts once.
press-forbidden = You do not have the permission to decide this request, so nothing was done.
press-not-member = This account is not known here as that of someone who may decide. Open the request in the inbox, where you can also link your account.
press-unconfirmed = Your permission has lapsed, so nothing was done. Sign in to the inbox again with your work account, then press again.
press-slack-unlisted = Nothing was done: your Slack account is not linked to anyone in Visto. Ask an administrator to add you.
press-slack-outsider = Nothing was done: your Slack account is not linked to anyone in Visto, and only full members of this workspace are known by their confirmed email. Ask an administrator to link it.
press-slack-shared = Nothing was done: your Slack account is linked to more than one person in Visto. Tell an administrator.
press-unlinked = Nothing was done: this account is not linked to anyone in Visto. Get a code on your account page there, and send it to the bot.
press-telegram-unlinked = Nothing was done: your Telegram account is not linked to anyone in Visto. Link it on your account page there.

## Linking a chat account

chat-link = Link { $x }
chat-unlink = Unlink { $x }
chat-text = Link your { $x } account to decide from cards there.
chat-is-linked = Your { $x } account is linked, and can decide in your name.
chat-code-text = Send this to the bot in a private chat. It works once, within 10 minutes. Whoever sends it can decide in your name, so show it to nobody.
chat-taken = This account is linked to someone else. They must unlink it on their account page first.
telegram-open = Open @{ $x }
chat-linked = Linked. You now decide here as { $x }.
telegram-taken = This Telegram account is linked to someone else. They must unlink it on their account page first.
chat-code-bad = That code has been used, or has expired. Get a new one on your account page in Visto.
chat-code-public = Others can read this chat, so that code no longer works. Get a new one, and send it to me in private.
telegram-help = Messages decide nothing: use a card's buttons. To link your account, get a code on your account page in Visto.
telegram-chat = The id of this chat is { $x }
deed-account_disconnected = Account disconnected

## Failing channels

channel-posting = The channel “{ $x }” is failing.
channel-listening = The channel “{ $x }” cannot get presses.
channel-text-posting = Every request is still here in the inbox.
channel-text-listening = Decide here in the inbox until it is mended.
channel-since = Since
