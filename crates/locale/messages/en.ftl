### $x and $y are texts, and $n is a number. Every language has the same keys.

## Time

seconds = { $n ->
    [one] { $n } second
   *[other] { $n } seconds
    }
minutes = { $n ->
    [one] { $n } minute
   *[other] { $n } minutes
    }
hours = { $n } hours
days = { $n } days
time-in = in { $x }
time-ago = { $x } ago
time-now = just now

## States

state-draft = Draft
state-pending = Waiting
state-changes_requested = Changes requested
state-approved = Approved
state-sending = Sending
state-sent = Sent
state-failed = Failed
state-unknown = Unconfirmed
state-rejected = Rejected
state-expired = Expired
state-withdrawn = Withdrawn
standing-yours-alone = Only your approval is needed.
standing-yours-too = It needs more than one approval.
standing-yours-last = Yours is the last approval needed.
standing-not-yours = A colleague has given the approval that you could give.
standing-yours-step = It is your turn. Another step follows.
standing-out-of-turn = It is another step's turn. You can still reject it or ask for changes.
standing-read-only = You can read this, but not decide it.
standing-given = You have approved. Someone else must too.
standing-own = This was requested on your behalf, so someone else must approve it.
standing-givers-own = This was requested on behalf of the person you stand in for, so someone else must approve it.
standing-counted = Your stand-in has approved, or the person you stand in for, and the two of you count once.
standing-too-late = Too little time is left to approve it.
standing-draft = The agent has not finished it, so nobody is asked yet.
standing-changes_requested = It is back with the agent.
standing-approved = It has not gone out yet.
standing-sending = It is on its way.
standing-repeating = No clear answer has come back, so Visto is trying again.
standing-confirming = No clear answer has come back, so Visto is asking the receiver whether it arrived.
standing-confirmed = It went out, and the receiver has confirmed that it has it.
standing-sent = It went out.
standing-failed = It could not be delivered.
standing-refused = The receiver refused it.
standing-not-arrived = It did not arrive.
standing-agent-failed = The agent could not carry it out.
standing-facts-failed = It was not carried out, because the record that it rested on has changed or is gone.
standing-unchecked = Approved. It waits until its facts can be read again.
standing-unknown = It may or may not have arrived.
standing-rejected = Nothing was sent.
standing-expired = Time ran out, and nothing was sent.
standing-withdrawn = The agent took it back. Nothing was sent.
standing-agent-removed = Its agent has been removed. Nothing was sent.
standing-tenant-removed = Its tenant has been deleted. Nothing was sent.

## A card

effect-mail = If approved, this email is sent
effect-call = If approved, this is sent to { $x }
effect-agent = If approved, the agent carries this out itself
effect-draft = What the agent has so far
effect-approved = What was approved
effect-past = What was proposed
missing = Missing
is-true = Yes
is-false = No
record = Record:
exact = Exactly what goes out
part-Via = Via
part-Call = Call
part-Header = Header
part-Confirm = If in doubt
part-Body = Body
part-Tool = Tool
part-Arguments = Arguments
part-From = From
part-To = To
part-Cc = Cc
part-Bcc = Bcc
part-Reply-To = Reply to
part-Subject = Subject
part-Text = Text
part-HTML = HTML
part-Attached = Attached
formatted = The formatted email
formatted-note = Pictures from the web are not loaded here. Below is the plain version, which goes out too.
erased = Erased
erased-heading = The content was erased
erased-text = Its files, comments and answers went with it. Who decided what, and when, is still on record below.
restored = Warning: this may already have been sent.
restored-text = Visto was restored from a backup, which cannot know what happened after it was made. Check at the destination first.
hidden = Warning: hidden characters.
hidden-text = Each is marked with its code. They can change how text reads, and they are sent as they are.
lookalike = Warning: look-alike letters in an address.
lookalike-text = The marked letters are not the ones they seem to be, so this may reach someone else.
reasons = In the words of the agent ({ $x })
fact-heading = On record: { $x }
fact-source = Read by Visto from
fact-rechecked = Read again, and unchanged:
fact-beside = { $x }, on record
fact-on-record = On record:
fact-same = the same
fact-differs = different
fact-none = none
fact-was = was
fact-before = { $x }, before
fact-informs = for information
facts-changed = The record has changed.
facts-changed-text = It differs from what was read for the revision before, so no earlier approval counts.
title-by-agent = The title in quotes is in the words of the agent ({ $x }).
agents-title = The agent's title
rule-approve = A rule for approving applies:
rule-reject = A rule for rejecting applies:
rule-require = A rule asks for more approvals:
expires = Expires
approvals = { $x } of { $y } approvals
approved-by = Approved by { $x }
need = Waiting for
need-of = { $n ->
    [one] Waiting for one of:
   *[other] Waiting for { $n } of:
    }
need-holder = { $n ->
    [one] Waiting for someone who holds
   *[other] Waiting for { $n } people who hold
    }
need-later = Then
need-later-of = { $n ->
    [one] Then one of:
   *[other] Then { $n } of:
    }
need-later-holder = { $n ->
    [one] Then someone who holds
   *[other] Then { $n } people who hold
    }
step = Step { $n }
you = you

## Deciding

approve = Approve
reject = Reject
request-changes = Request changes
edit = Edit
decline = Decline…
comment = Not right?
comment-hint = Tell the agent what to change. A comment also goes with Approve or Reject.
comment-optional = Comment (optional)
undo = Undo
undo-all = Undo all
undo-goes = Goes out in
undo-means = Undoing rejects the request, and nothing is sent.
take-back = Rejecting it or asking for changes takes the approval back.
approval-counted = Your approval is in
done-voided = It has been revised since, so your approval no longer counts.
done-revised = It has been revised since.
done-too-late = It was too late to take your approval back.
done-approve = { $x } approved it.
done-reject = { $x } rejected it.
done-request_changes = { $x } asked for changes.
resolve = Did it arrive?
resolve-text = It was sent, but no clear answer came back. Visto will not risk sending it twice. Check with the receiver, then say what you found.
resolve-confirming = Visto is asking the receiver, which takes a few seconds. If you know what happened, you can settle it now.
resolve-repeating = The receiver recognises a repeat, so Visto keeps trying by itself, and you need do nothing. If you know what happened, you can settle it now.
resolve-how = How do you know? (optional)
resolve-sent = It arrived
resolve-not-sent = It did not; leave it
resolve-retry = It did not; send it again
retry-count = Sending it again takes { $y } people, as an approval does. So far, { $x } of { $y } have asked.
retry-given = You have asked, so someone else must too.
retry-own = This was requested on your behalf, so you cannot have it sent again.
resolve-resent = It has already been sent again. Sends that may have arrived: { $n }.
resolve-twice = If it did arrive, sending it again may deliver it twice.
abandoned = The agent has not learnt the outcome
replay-text = Visto tried to tell it for three days, then gave up. Trying again only tells the agent: nothing is sent twice.
replay = Try again

## The request page

finding-arrived = Visto asked the receiver, and found it there.
finding-absent = Visto asked the receiver, and did not find it there. It may still turn up.
finding-unanswered = Visto asked the receiver, and could not tell from its answer.
last-attempt = Last attempt:
last-recheck = Reading the facts again:
destination-changed = Its destination was changed after it was proposed, so it was not sent.
destination-moved = Warning: its destination has changed.
destination-moved-text = It was made for a destination that is no longer set up that way, so sending it would fail. Request changes to have the agent make a new revision.
next-try = Next try:
related = Other requests with this reference
was-sent = sent
was-failed = failed
was-rejected = rejected
was-expired = expired
was-withdrawn = withdrawn
was-proposed = proposed
changes = What changed since revision { $n }
changes-seen = What changed since you saw revision { $n }
no-changes = No field has changed.
unchanged = … unchanged …
summary = The agent's summary
destination = Destination
file-removed = earlier file
file-added = new file
asked = { $x } asked:
stale = This request has changed.
stale-text = You are looking at an earlier revision, so its buttons are off.
stale-resent = Someone has had it sent again. You are looking at an earlier attempt, so its buttons are off.
stale-open = See the new revision
agent = Agent
on-behalf = For
agents-word = (says the agent)
action = Action
reference = Reference
scope = Scope
deadline = Deadline
revision = Revision
digest = Fingerprint
next = Skip to the next request
timeline = Timeline
times = ({ $n } times)
answer = The receiver's answer
the-rule = The rule “{ $x }”
event-proposed = { $x } proposed it
event-revised = { $x } made revision { $n }
event-revised-facts = The record had changed, so nothing went out, and Visto made revision { $n }
event-recheck_failed = The facts could not be read again
event-edited = { $x } edited it, making revision { $n }
event-approved = { $x } approved it
event-approval_given = { $x } gave an approval
event-approval_given-step = { $x } gave an approval in step { $y }
event-commented = { $x } commented
event-approval_voided = The approval of { $x } no longer counts
event-approved-standing = The standing approval of { $x } let it through
event-standing_given = { $x } approved later requests like it too
event-standing_ended-revoked = { $x } revoked the standing approval
event-standing_ended-taken_back = The standing approval ended with this approval
event-standing_ended-grant_lost = The standing approval ended with its giver's permission
event-standing_ended-replaced = A new standing approval replaced the earlier one
event-standing_ended-erased = The standing approval ended with the erasure
event-standing_ended-restored = The standing approval ended, because Visto was restored from a backup
event-claim_shortened = The agent's claim ends with the key that it was made with
event-rejected = { $x } rejected it
event-changes_requested = { $x } asked for changes
event-decision_refused = A decision by { $x } was refused
event-withdrawn = { $x } withdrew it
event-withdrawn-agent-removed = It was withdrawn, because its agent was removed
event-withdrawn-tenant-removed = It was withdrawn, because its tenant was deleted
event-erased = Its content was erased ({ $x })
event-restored = Visto was restored from a backup
event-expired = It expired
event-claimable = The agent may go ahead
event-claimed = { $x } began to carry it out
event-attempt_started = Sending began
event-attempt_failed = An attempt failed
event-confirming = No clear answer came back, so Visto began to ask the receiver
event-confirmed-arrived = The receiver confirmed that it has it
event-not_confirmed-absent = The receiver did not have it when asked
event-not_confirmed-unanswered = Asking the receiver settled nothing
event-sent = It was sent
event-failed = It failed
event-unknown = No clear answer came back
event-late_success = A late answer confirmed it
event-resolved-sent = { $x } found that it arrived
event-resolved-not_sent = { $x } found that it did not arrive
event-retry_requested = { $x } asked to have it sent again
event-retry_voided = The request of { $x } to send it again no longer counts
event-resolved-retry = { $x } had it sent again
event-continued = The agent took up the outcome
event-no_branch = The agent had no step for this outcome
event-continuation_failed = The agent could not be told
event-continuation_overtaken = A newer outcome replaced an earlier one
event-abandoned = Visto gave up telling the agent
event-replayed = { $x } had the agent told again
event-dismissed = { $x } dismissed it from “Needs attention”

## Editing

edit-step = Edit · step 1 of 2
preview-step = Preview · step 2 of 2
edit-note = Nothing is saved or sent until you approve the preview.
edit-problem = This cannot be used:
must-be-json = This must be valid JSON.
must-be-string = This must be one line.
must-be-text = This must be text.
must-be-email = Type one email address, such as name@example.com.
must-be-url = Type a web address that starts with https:// or http://.
must-be-integer = Type a whole number, with no separators.
must-be-number = Type a number with a decimal point and no other separators, such as 89.10.
must-be-boolean = Choose yes or no.
must-be-date = Type a date, such as 2027-01-08.
must-be-datetime = Type a date and time with its offset, such as 2027-01-08T17:00:00+01:00.
must-be-filled = This cannot be left empty.
must-be-at-least = This must be at least { $x }.
must-be-at-most = This must be at most { $x }.
must-be-other = This cannot be used: it { $x }.
must-have-at-least = Use at least { $x } characters.
must-have-at-most = Use at most { $x } characters.
must-have-decimals = { $n ->
    [one] Type a number with a decimal point and at most one decimal.
   *[other] Type a number with a decimal point and at most { $n } decimals.
    }
one-per-line = one per line
no-choice = (none)
preview = Preview
cancel = Cancel
your-changes = Your changes
keep-editing = Keep editing
show-formatted = Show the formatted email
preview-rejected = A rule would reject this version. Change it again, or cancel.
preview-others = Someone else must approve this version too before it goes out.
preview-facts = Your edit will be saved as a new revision. Since the record has changed, you then approve that one separately.

## Batches

batch = Decide several at once
batch-offer = Decide several at once: { $x }
batch-text = Each request is shown whole. Untick any that you want to leave for later. Those with a warning or a revision start unticked.
tick-all = Tick all
tick-none = Untick all
batch-reason = Reason, for each ticked request (optional)
batch-more = More are waiting after these.
batch-approve = Approve the ticked ones
batch-reject = Reject the ticked ones
batch-done = What became of each
batch-skipped = Not decided. { $x }
batch-gone = Requests that could not be opened, and were not decided: { $n }.

## Standing approvals

approve-standing = Approve these for the next hour
approve-standing-for = Approve these for { $x }
cover-also = This one, and:
cover-which = { $n ->
    [one] one later “{ $x }” request from { $y }
   *[other] up to { $n } later “{ $x }” requests from { $y }
    }
cover-any = { $x }, whatever the fields say.
cover-where = { $x }, where { $y }. The other fields may say anything.
cover-in-scope = the scope is “{ $x }”
cover-is = { $x } is “{ $y }”
cover-absent = { $x } is left out
by-standing = { $x } (standing approval)
standing-approvals = Standing approvals
standing-approvals-text = Each lets later requests through in one person's name, until its time or its count runs out.
standing-approvals-empty = None is in force
standing-approvals-empty-text = Where an action allows it, a request's page offers to approve those like it for a while.
cover-lead = Covers
cover-hidden = Covers “{ $x }” requests from { $y } that you may not read.
cover-ends = Ends
cover-ended = No longer in force
cover-used = { $x } of { $y } let through
cover-origin = The request that was approved
cover-more = And { $n } more.
cover-gave = This approval was given for later requests too.
cover-made = A standing approval let this through. Nobody looked at it.
cover-open = See what it covers
notice-no-standing = This cannot be approved for a while
notice-no-standing-text = Visto's set-up or your permission has changed, so nothing was done. You can approve this request by itself.

## Stand-ins

stand-ins = Stand-ins
stand-ins-text = A stand-in decides in your place, in the actions that allow it, from the first day to the last (UTC). You keep your own permissions.
stand-ins-empty = Nobody has named a stand-in.
stand-in-email = Their email
stand-in-from = First day (empty for now)
stand-in-until = Last day
stand-in-add = Name a stand-in
stand-in-for = { $x } stands in for { $y }
stand-in-starts = From:
stand-in-end = End
stand-in-here = You are deciding in place of { $x }.
stand-in-now = You stand in for { $x } until
in-place-of = { $x } (for { $y })
coverage-partial = They stand in only within the scopes where they hold a permission of their own.
coverage-unknown = Nobody with this address holds a permission in these scopes, so this may have no effect. Check the address, and check with them.
flaw-stand_in = Type the email address of a colleague who is listed in Visto.
flaw-starts_at = Choose a day, or leave it empty.
flaw-ends_at = Choose a day within a year, no earlier than today or the first day.
flaw-most-stand-ins = You have as many stand-ins as one person can. End one first.
flaw-cannot-delegate = None of your own permissions is for an action that allows stand-ins.

## Lists

requests = Requests
shelf-waiting = Waiting for me
shelf-attention = Needs attention
shelf-drafts = Drafts
shelf-all = History
search = Search
search-hint = Any words, or an id
filters = Filters
any = Any
apply = Apply
filtered = Only matching requests are shown.
clear = Show all
more = Show more
empty-waiting = Nothing is waiting for you
empty-text-waiting = New requests appear here as they arrive.
empty-attention = Nothing needs attention
empty-text-attention = Whatever fails, gets stuck or may not have arrived shows here.
empty-drafts = No drafts
empty-text-drafts = Requests that an agent is still completing or changing show here.
empty-all = No requests yet
empty-text-all = Once an agent proposes something, it shows here.
empty-found = Nothing found
empty-found-text = Try fewer words, or clear the filters. A filter takes a whole name or address.
look-in-history = Look in the history
empty-rest = There are no more
to-start = Back to the start of the list
index-behind = Some requests are still being indexed, so results may be missing. Try again in a moment.
state = State
decider = Decided by
proposed-from = Proposed from
proposed-to = Proposed until
voided = An earlier approval no longer counts.
voided-short = Needs approving again
cause-unknown = No clear answer came back, so it may or may not have arrived.
cause-failed = It was approved, but the delivery failed.
cause-unreachable = Approved, but not going out: the destination cannot be reached. Visto keeps trying.
cause-unauthorized = Approved, but not going out: the destination refuses Visto's credentials. Visto keeps trying.
cause-throttled = Approved, but not going out: the destination asks Visto to slow down. Visto keeps trying.
cause-deferred = Approved, but not going out: the destination cannot take it now. Visto keeps trying.
cause-unconfirmed = Approved, but no attempt has had a clear answer. Visto keeps trying, as the destination drops repeats.
cause-unchecked = Approved, but not going out: its facts cannot be read again, and it waits until they can.
cause-delayed = Approved, but not going out: it is still waiting for its turn at the destination.
cause-unclaimed = Approved, but the agent has not claimed it.
cause-expired = It was approved, but expired before it went out.
cause-unheld = Nobody who could still approve it holds the permission { $x }.
cause-abandoned = The agent has not learnt the outcome.
unseen = A request that you may not read: { $x }
dismiss = Dismiss
dismiss-all = Dismiss all on this page
dismiss-text = Dismissing hides an entry for everyone, and goes on record. It stops nothing.
empty-grants = You cannot see any requests yet
empty-grants-text = Ask an administrator for a permission.
mailbox = Test mailbox
mailbox-short = Mailbox
mailbox-text = The latest messages to the built-in mailbox. They go nowhere else.
mailbox-empty = Nothing has arrived yet
mailbox-empty-text = Approve a request, and it shows here.
its-request = Its request

## The overview

overview = Overview
overview-text = The requests that you can see, over the last 30 days.
volume = Requests
volume-chart = Requests per day
busiest-day = up to { $n } a day
month-ago = 29 days ago
today = Today
outcomes = Outcomes
time-to-decide = Time to decide
median = median
no-decisions = Nobody has decided one yet.
fate-unchanged = Approved unchanged
fate-changed = Approved after changes
fate-by-rule = Approved by a rule
fate-by-standing = Under a standing approval
fate-failed = Approved, but sending failed
fate-unconfirmed = Approved, but unconfirmed
fate-unsent = Approved, but not sent in time
fate-rejected = Rejected
fate-expired = Expired
fate-unfinished = Left unfinished by the agent
fate-withdrawn = Withdrawn
fate-open = Still open
wait-0 = <1 min
wait-1 = <10 min
wait-2 = <1 h
wait-3 = <8 h
wait-4 = <1 day
wait-5 = longer
tip-rule = { $n } % were approved unchanged. A rule could approve the routine ones.
advice = A rule for the routine ones
advice-evidence = People approved { $n } such requests unchanged.
advice-refusals = { $n ->
    [0] No rejection, edit or request for changes speaks against it.
    [one] It does not fit the one request that someone rejected, edited or sent back.
   *[other] It fits none of the { $n } requests that someone rejected, edited or sent back.
    }
advice-erased = Older ones that were erased, and could not be checked: { $n }.
advice-replay = With this rule added, the last { $n } requests would have gone like this:
advice-saves = Reviews that it saves
advice-approved = Approved by a rule
advice-asked = Still put to a person
advice-disagreements = Decided against a person's word
advice-text = Nothing has been turned on. The rule reads no free text, so consider whether someone should. Whoever runs Visto can add it to the configuration, and try it with
tip-expiry = { $n } % expired. Allow more time, or ask more people.

## Pauses

pause = Pause…
pauses = Pauses
pauses-all = All { $n } pauses
paused = Paused:
cover-all = everything
cover-agent = the agent { $x }
cover-action = the action { $x }
cover-destination = the destination { $x }
cover-scope = the scope { $x }
held = Held
held-text = It goes out when the pause ends, unless it has expired or been rejected by then.
held-pending-text = It can be decided, but it does not go out until the pause ends.
cause-paused = Approved, but held by a pause that was made { $x }.
event-held = A pause by { $x } holds it
event-held-command-line = A pause from the command line holds it
event-rejected-command-line = It was rejected on the command line
event-released = The pause ended
deed-paused = Paused
deed-resumed = Resumed
pause-heading = Stop things from going out
pause-text = Nothing that a pause covers is sent, claimed or passed through, even if it is approved. Proposing and deciding go on, and so do deadlines.
pause-reason = Why? Reviewers and agents read this (optional)
pause-chosen = Pause what is chosen
pause-all = Pause everything
pause-under-way = { $n ->
    [one] One request had already begun to go out, and may still arrive.
   *[other] { $n } requests had already begun to go out, and may still arrive.
    }
rotate-pause = The key has leaked: also pause the agent, so that I can look at what is already approved
flaw-pause-all = Choose an agent, an action, a destination or a scope, or pause everything.
flaw-pause-agent = There is no longer such an agent.
flaw-pause-action = This action is not in the configuration.
flaw-pause-destination = This destination is not in the configuration.
flaw-pause-scope = Type one scope, such as clinic/north, with no empty part.
flaw-pause-reason = Say why in one line of up to 500 characters.
flaw-held-changed = What would go out has changed since you opened this page. Look at it again.
resume = Resume
resume-review = Review and resume…
resume-heading = Before you resume
resume-count = { $n ->
    [0] No approved request is waiting to go out
    [one] One approved request would go out
   *[other] { $n } approved requests would go out
    }
resume-oldest = These are the oldest { $n }.
resume-in-doubt = An earlier attempt may have arrived. Rejecting it only stops further tries.
resume-still-held = { $n ->
    [one] Another pause goes on holding one more.
   *[other] Other pauses go on holding { $n } more.
    }
resume-comment = Reason, for each rejected request (optional)
resume-regardless = Go ahead even if it changes again before I press
resume-rest = Reject the ticked ones, and let the rest go
resume-reject-all = Reject all, then resume
resume-later = Keep it paused
resumed = The pause has ended. Requests let go: { $x }. Rejected: { $y }.
notice-no-pause = This pause has ended
notice-no-pause-text = Someone has resumed already, so nothing was done.

## Every page

skip = Skip to the content
nav = Main
shortcuts = Keyboard shortcuts
key-move = Next and previous request
key-approve = Go to Approve, then press it
key-comment = Comment, to reject or request changes
keys-on = Use these shortcuts
close = Close
to-list = Back to the list
go-back = Go back
unsaved = What you typed was not saved. Here it is:
unsaved-edit = Approving this page leaves these changes out. To go on with them, press Edit.
batch-typed = You typed something on this request's own page. Open it to use that.
unsaved-use = Use this
unsaved-discard = Discard
your-comment = Your comment
live-signed-out = Your sign-in has ended, so this page is no longer kept up to date.
live-sign-in = Sign in again
live-away = Visto cannot be reached, so this page may be out of date.
to-request = Open the request as it is now
state-now = It is now:

## Refusals

notice-other = Nothing was done
notice-other-text = This could not be carried out. Go back and try again.
notice-not_found = Not found
notice-not_found-text = There is no such page, or you may not see it.
notice-method_not_allowed = This page cannot be opened by itself
notice-method_not_allowed-text = It belongs to a form. Start again from the list.
notice-expired = Too late: this request has expired
notice-expired-text = Your decision was not taken, and nothing was sent.
notice-no-time = Too late
notice-no-time-text = There is no time left to send this before its deadline, so nothing was done.
notice-stale_digest = This request has changed
notice-stale_digest-text = You were looking at an earlier revision, so nothing was done. Read the new one.
notice-old-preview = The preview is out of date
notice-old-preview-text = Visto's set-up or a record has changed since, so you would approve something else. Nothing was done. Go back and preview it again.
notice-old-attempt = This request has been tried again
notice-old-attempt-text = You were looking at an earlier attempt, so nothing was done. See what came of the new one.
notice-wrong_state = Things have moved on
notice-wrong_state-text = That is no longer possible, so nothing was done.
notice-out-of-turn = It is not your turn
notice-out-of-turn-text = This request waits for the approvals of another step, so nothing was done.
notice-forbidden = You cannot do that
notice-forbidden-text = Nothing was done.
notice-admins-only = For administrators only
notice-admins-only-text = Ask an administrator to make the change for you.
notice-foreign-form-text = This form is from an earlier sign-in, or did not come from your inbox. Open the page again.
notice-invalid-text = Something in the form is not right. Go back and correct it.
notice-key_conflict-text = That name is already taken.
notice-too_large-text = The form is too long. Go back and shorten it.
notice-none-chosen-text = No request was ticked. Go back and tick at least one.
notice-unavailable = Visto cannot answer right now
notice-unavailable-text = Try again in a moment. Repeating a decision is safe: it counts once.
notice-corrupt = This record cannot be trusted
notice-corrupt-text = What is stored has been altered, so nothing is done with it. Tell whoever runs Visto.
notice-used-link-text = This link has been used, or has expired.
notice-signed-in = You are already signed in
notice-signed-in-text = This link has been used, or has expired. It has not changed who is signed in here.
notice-done-before = This was already done
notice-done-before-text = The same form was submitted earlier, so nothing was done again.
notice-cut-short = This may have been done
notice-cut-short-text = The same form was submitted earlier, and its answer was lost. Go back and check before you try again.
notice-no-longer-shown = This is no longer shown
notice-no-longer-shown-text = A secret is shown for ten minutes, and only to the sign-in that made it. It has not been changed. If it is lost, make a new one.
notice-unknown-client = This client cannot be connected
notice-unknown-client-text = Nothing was allowed. Remove Visto from the client, and add it again.
notice-no-invitation = They have signed in already
notice-no-invitation-text = So there is no invitation to replace, and nothing was done.
notice-oidc-unreachable-text = The sign-in service cannot be reached. Try again in a moment.
notice-oidc-lapsed-text = That sign-in took too long, or began in another browser. Start again.
notice-oidc-refused-text = The sign-in was not completed. Try again.
notice-oidc-wrong-domain-text = That account is not one of your organisation's. Choose your work account.
notice-oidc-too-many-groups-text = Your account is in too many groups for them to be read. Tell whoever runs Visto.
notice-oidc-unverified-text = That account has no verified email address. Sign in with your invitation, then connect it on your account page.
notice-oidc-not-invited-text = That account has no access here. Ask an administrator for an invitation.
notice-oidc-taken-text = That account or its address is already connected to another. Ask an administrator.
notice-unconfirmed = Sign in again
notice-unconfirmed-text = The permission that you need here has lapsed, so nothing was done.
unconfirmed = { $x } has not confirmed your permissions lately, so those that it gave you have lapsed.
unconfirmed-link = Sign in again with { $x }

## Signing in

sign-in = Sign in
sign-out = Sign out
sign-in-text = Review what agents want to do.
or = or
continue-with = Continue with { $x }
email = Email
mail-link = Email me a link
ask-for-link = Ask whoever runs Visto for a sign-in link. This command makes one:
link-text = This link signs you in as { $x }. It works once.
link-mailed = Check your email
link-mailed-text = If { $x } can sign in by email, a link is on its way. It works once, within 15 minutes.
link-again = Use another address, or ask again
mail-sign-in-subject = Your link to sign in to Visto
mail-sign-in-lead = Open this link to sign in. It works once, within 15 minutes.
mail-sign-in-end = If you did not ask for it, you can ignore this email.
mail-invitation-subject = You are invited to Visto
mail-invitation-lead = You have been invited to review requests in Visto. Open this link to sign in.
mail-invitation-end = It works once, within a week.
mail-stand-in-subject = You have been named as a stand-in in Visto
mail-stand-in-lead = A colleague has asked you to decide in their place. This page says who, and for which days:
mail-stand-in-end = During that time, what waits for them is in your inbox too.
mail-access-subject = You are invited to Visto
mail-access-lead = You have been invited to review requests in Visto. Open the inbox, and sign in with this address.
mail-access-end = If you have signed in before, nothing changes in how you do it.

## A person's own page

account = Your account
grants = Permissions
connect = Connect your { $x } account
connected = You sign in with { $x }.
another-account = Use another account
not-connected = The account was not connected
still-signed-in = You are still signed in as { $x }.
confirmed-until = Its permissions are confirmed until
disconnect = Disconnect
disconnect-from = Disconnect this { $x } account…
disconnect-text = The permissions that it gives end at once, and so do the sign-ins in other browsers.
source-hand = Given by an administrator
source-group = From a group at { $x }
source-lapsed = From a group at { $x }, which has not confirmed it
source-application = From { $x }
source-application-lapsed = From { $x }, which has not confirmed it
grant-lapsed = Lapsed
added-again = An earlier holder of this address was removed. This person goes on record as { $x }.
preferences = In this browser
language = Language
language-en = English
language-es = Español
theme = Appearance
theme-auto = Automatic
theme-light = Light
theme-dark = Dark
save = Save
tokens = API tokens
tokens-text = A token lets a program act as you. Never give one to an agent.
token-label = What is it for?
token-last-day = Last day (optional)
token-made-at = Made:
token-used = Last used:
token-unused = No use on record
token-ends = Ends:
token-endless = No end date
flaw-expires_at = Choose a day from today to ten years ahead, or leave it empty.
token-add = Make a token
token-unnamed = From the command line
token-made = Your new token
revoke = Revoke
shown-once = Copy this now. It is not shown again.
shown-briefly = Copy this now. This page shows it for ten minutes, and only to you.
copy = Copy
copied = Copied
copy-failed = It could not be copied. It is selected, for you to copy.
secret-token = Token
secret-key = Key
secret-webhook = Webhook secret
secret-link = Sign-in link
secret-code = Message
finished = Done

## Administration

admin = Administration
admin-short = Admin
people = People
agents = Agents
journal = Changes
administrator = Administrator
invited = Invited
no-grants = No permissions
invite-someone = Invite someone
invite = Invite
invite-again = Invite again
invited-text = They have not signed in yet.
invitation-expired = Invitation expired
invitation-expired-text = Their link no longer works.
check-grants = Check permissions
doubt-no-action = matches no action. Check its spelling, unless agents name it in their requests.
doubt-not-the-role = matches no action, and does not make anyone an administrator. That is a role, which is given below.
doubt-malformed = looks malformed. Revoke it, and give each permission and scope by itself.
invitation-made = { $x } is invited
invitation-mailed = They have been emailed a link that works once, within a week.
invitation-pass-on = No email was sent, so pass this link on yourself. It works once, within a week.
invitation-told = They have been emailed a way in.
invitation-undelivered = They have their permissions, but no email was sent. Tell them to open this site and sign in.
permission = Permission
permissions = Permissions
scope-optional = Only in this scope (optional)
grant = Grant
admin-role = Administrator: manages people and agents
admin-give = Make an administrator
admin-take = Take the admin role away
tenant = Tenant
tenant-administrator = Tenant's administrator
tenant-admin-role = Manages one tenant's people, agents and settings, and nothing outside it.
admin-of = Administrator of { $x }
admin-of-optional = Administrator of this tenant (optional)
admin-of-give = Give the role
take-away = Take away
remove-from-tenant-text = They lose all their permissions here at once. Their past decisions stay on record.
flaw-admin_of = Type one tenant's scope, such as clinic/north, with no comma, stray @ or empty part.
flaw-admin_of-in-tenant = Type the scope of your tenant, or one below it.
flaw-scope-outside = Type the scope of your tenant, or one below it.
flaw-scopes-in-tenant = Type the scope of your tenant, or one below it, on each line. There must be at least one.
flaw-callbacks-in-tenant = Only an administrator of the whole installation can add a callback URL.
flaw-name-in-tenant = Use 1 to 55 letters, digits, _ . and -, with no spaces or accents.
flaw-no-permission = Tick at least one permission.
flaw-too-many-invitations = Too many invitations have been sent. Try again in a minute.
tenants = Tenants
tenant-settings = Settings
tenant-scope = A tenant's scope
open-tenant = Open
no-tenants = There is no tenant yet
no-tenants-text = A tenant is a scope with its own credentials, channels and actions.
flaw-no-tenant = There is no tenant with this scope.
setting-group = Kind
setting-destinations = Destination
setting-channels = Channel
setting-actions = Action
not-filled-in = Not filled in
not-in-force = This is not in force:
settings-saved = Saved. It is in force now.
vars-text = An empty box takes the default.
secrets-text = A secret is never shown. Leave its stars as they are to keep it, or type a new one.
as-json = Edit as JSON
save-json = Save the JSON
add-setting = Add a destination, channel or action
remove-setting = Remove this
remove-setting-text = Requests that need it can no longer be proposed or sent, and its secrets are lost.
flaw-part-taken = There is already one with this name.
flaw-part-changed = Someone has changed this since you opened the page. Save again to replace their change with yours, or open the page again to see it.
delete = Delete
delete-tenant = Delete this tenant
delete-tenant-text = Its open requests are withdrawn, its secrets are destroyed, and its administrators lose their role.
try-it = Try it
try-it-text = It uses the saved settings, and sends no message.
tried-works = It works.
tried-nothing = This one stays inside Visto, so there is nothing to reach.
tried-answers = It was reached, and answered with status { $x }. Only a real request shows whether it takes the message.
tried-refused = It was reached, but refused the credential with status { $x }.
tried-unwell = It was reached, but answered with status { $x }. Check the address.
tried-fails = It does not work.
tried-silent = No answer came in time.
tried-not-in-force = It is not in force. Correct it first.
remove = Remove
remove-person = Remove this person
remove-person-text = Their sign-ins and tokens end at once. Their past decisions stay on record.
actions = Actions
scopes = Scopes
callbacks = Callback URLs
unlimited = No limit
none-means-all = leave empty for all
name = Name
name-rule = Letters, digits, _ . and -
form-refused = Nothing was done. See the note beside what you typed.
flaw-line = Line { $x }, “{ $y }”:
flaw-item = “{ $x }”:
flaw-too-many = This list is too long. It can have up to 1,000 entries.
flaw-email = Type one email address, such as name@example.com.
flaw-listed = This person is already listed. Open their page to change their permissions, or to renew an invitation that they have not used.
flaw-too-many-links = Too many tries. Use a link that you already have, or try again in a quarter of an hour.
flaw-permission = Type one permission, such as offers.approve, with no space, comma or @. Its scope has a box of its own.
flaw-scope = Type one scope, such as clinic/north, with no comma, stray @ or empty part. For several scopes, grant each by itself.
flaw-scope-alone = Tick the permissions that they get in this scope, or leave the scope empty.
flaw-name = Use 1 to 64 letters, digits, _ . and -, with no spaces or accents.
flaw-name-taken = There is already an agent with this name. Choose another, or replace that one's key.
flaw-actions = This action is no longer in the configuration.
flaw-scopes = Type one scope on each line, such as clinic/north, with no comma, stray @ or empty part.
flaw-callbacks = Type a web address that starts with https:// or http://, with no password, ? or #.
flaw-changed-meanwhile = Someone has changed this agent since you opened the page. These are its limits now. Save again to replace them with yours.
flaw-label = Say what the token is for, in one line of up to 255 characters.
flaw-most-tokens = You have as many tokens as one person can. Revoke one first.
add-agent = Add an agent
add = Add
agent-keys = Keys for { $x }
change-agent = Change its limits
change-agent-text = Its key stays the same, and its open requests can still be decided.
client = MCP client:
client-allowed = Allowed by { $x },
client-disconnect = Disconnect
consent = Connect an MCP client?
consent-name = It calls itself
consent-origin = Access goes to
consent-site = Anyone can choose that name. Allow this only if you began it yourself just now, and know that site.
consent-local = That is a program on this device, and any program can choose that name. Allow this only if you began it yourself just now.
consent-agent = Let it act as the agent
consent-limits = What each agent may do
consent-no-agents = It needs an agent to act as, and there is none yet. Add one, then reload this page.
consent-text = It can then make and read that agent's requests, and use the tools that need no approval. It can never approve. You can disconnect it on the page of agents.
consent-allow = Allow
consent-deny = Deny
flaw-no-agent = Choose one of the agents.
calls = Calls
calls-text = These calls passed through to an MCP server with no approval. Their content is not kept.
calls-none = No call has passed through yet.
rotate-agent = Replace its key
rotate-agent-text = The present key and webhook secret stop working at once, and so do its MCP clients.
rotate-overlap = Let them work for another 24 hours instead
rotate = Replace
remove-agent = Remove this agent
remove-agent-text = Its key stops working, and its open requests are withdrawn.
remove-agent-ask = Remove { $x } for good?
remove-agent-open = It has { $n } open now.
keys = Keys
management-keys = Management keys
management-keys-text = With a management key, your product's back end manages tenants, people and agents. It reads and decides no request, but it can give permissions, so guard it as you would an administrator's sign-in.
management-key-made = Management key { $x }
add-key = Add a management key
old-key-until = The old key works until
rotate-key = Replace this key
rotate-key-text = The present key stops working at once.
rotate-key-overlap = Let it work for another 24 hours instead
remove-key = Remove this key
remove-key-text = It stops working at once. The tenants, people and agents that it made stay.
flaw-key-name-taken = There is already a management key with this name. Choose another, or replace that one.
by = by { $x }
by-command-line = on the command line
deed-person_added = Person added
deed-person_invited = Person invited
deed-person_changed = Permissions changed
deed-person_removed = Person removed
deed-link_made = Sign-in link made
deed-account_connected = Account connected
deed-agent_added = Agent added
deed-agent_changed = Agent changed
deed-agent_rotated = Key replaced
deed-agent_removed = Agent removed
deed-client_connected = MCP client allowed
deed-client_disconnected = MCP client disconnected
deed-tenant_added = Tenant added
deed-tenant_changed = Tenant changed
deed-tenant_removed = Tenant deleted
deed-management_key_added = Management key added
deed-management_key_rotated = Management key replaced
deed-management_key_removed = Management key removed
deed-token_added = Token made
deed-delegation_added = Stand-in named
deed-delegation_changed = Stand-in's permissions narrowed
deed-delegation_ended = Stand-in ended
deed-token_revoked = Token revoked
