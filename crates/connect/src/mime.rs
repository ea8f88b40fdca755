//! Turns a sealed mail into its bytes. Nothing here is random or reads a clock, so every attempt gets the same ones.

use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use email_encoding::headers::{rfc2047, writer::EmailWriter};
use lettre::{
    Address,
    address::Envelope,
    message::{
        Attachment, Body, Mailbox, MultiPart, SinglePart,
        header::{ContentTransferEncoding, ContentType, HeaderName, HeaderValue},
    },
};
use visto_core::{Timestamp, revision::MailMessage};
use visto_gate::Parcel;

pub(crate) fn compose(mail: &MailMessage, parcel: &Parcel<'_>) -> Result<lettre::Message> {
    let (request, key) = (parcel.request, parcel.request.idempotency_key());
    let from: Mailbox = mail.from.parse()?;
    let from = Mailbox::new(from.name, address(from.email.as_ref())?);
    // A blind copy is in the envelope alone.
    let recipients = mail.recipients().map(|recipient| address(recipient)).collect::<Result<_>>()?;
    let mut builder = lettre::Message::builder()
        .envelope(Envelope::new(Some(from.email.clone()), recipients)?)
        .date(
            UNIX_EPOCH + (request.delivery.first_attempt_at.unwrap_or(request.created_at) - Timestamp(0)).to_duration(),
        )
        .message_id(Some(format!("<{key}@{}>", from.email.domain())))
        .from(from)
        .raw_header(subject(&mail.subject)?);
    for recipient in &mail.to {
        builder = builder.to(Mailbox::new(None, address(recipient)?));
    }
    for recipient in &mail.cc {
        builder = builder.cc(Mailbox::new(None, address(recipient)?));
    }
    for reader in &mail.reply_to {
        builder = builder.reply_to(Mailbox::new(None, address(reader)?));
    }

    // Neither encoding used here can produce `=_`, so no text contains a boundary.
    let multipart = |kind: lettre::message::MultiPartBuilder, name: &str| kind.boundary(format!("=_{name}_{key}"));
    let text = text_part(ContentType::TEXT_PLAIN, &mail.text)?;
    let alternative = |html: &str| {
        anyhow::Ok(
            multipart(MultiPart::alternative(), "text")
                .singlepart(text.clone())
                .singlepart(text_part(ContentType::TEXT_HTML, html)?),
        )
    };
    let mixed = multipart(MultiPart::mixed(), "mail");
    let mut mixed = match (&mail.html, mail.attachments.is_empty()) {
        (None, true) => return Ok(builder.singlepart(text)?),
        (Some(html), true) => return Ok(builder.multipart(alternative(html)?)?),
        (None, false) => mixed.singlepart(text.clone()),
        (Some(html), false) => mixed.multipart(alternative(html)?),
    };
    for id in &mail.attachments {
        let (info, content) =
            parcel.files.iter().find(|(info, _)| info.id == *id).context("an attachment is missing")?;
        let body = Body::new_with_encoding(content.clone(), ContentTransferEncoding::Base64)
            .ok()
            .context("an attachment cannot be encoded")?;
        mixed = mixed.singlepart(Attachment::new(info.name.clone()).body(body, ContentType::parse(&info.media_type)?));
    }
    Ok(builder.multipart(mixed)?)
}

/// With its domain in ASCII, so that only a local part beyond ASCII needs SMTPUTF8.
fn address(text: &str) -> Result<Address> {
    let (user, domain) = text.rsplit_once('@').context("an address has no @")?;
    let domain = if domain.is_ascii() { domain.into() } else { url::Host::parse(domain)?.to_string() };
    Ok(Address::new(user, domain)?)
}

/// Quoted-printable keeps any line short and any byte safe, a lone carriage return included.
fn text_part(kind: ContentType, text: &str) -> Result<SinglePart> {
    let body = Body::new_with_encoding(text.to_owned(), ContentTransferEncoding::QuotedPrintable)
        .ok()
        .context("the text cannot be encoded")?;
    Ok(SinglePart::builder().content_type(kind).body(body))
}

/// Anything but a short, plain subject is encoded whole. Left alone, a long word would overrun the line, spaces would
/// be lost, and `=?…?=` in an agent's text would be decoded into something that the reviewer never saw.
fn subject(text: &str) -> Result<HeaderValue> {
    const LEAD: usize = "Subject: ".len();
    let is_plain = text.split(' ').all(|word| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_graphic()));
    let mut encoded = String::new();
    if is_plain && !text.contains("=?") && LEAD + text.len() <= 998 {
        encoded.push_str(text);
    } else {
        rfc2047::encode(text, &mut EmailWriter::new(&mut encoded, LEAD, 0, false))?;
    }
    Ok(HeaderValue::dangerous_new_pre_encoded(HeaderName::new_from_ascii_str("Subject"), text.into(), encoded))
}
