//! Makes a form safe to submit twice, and its answer safe to reload.
//!
//! Copies of a form are known by the page's nonce and by what was typed. The first does the work. If that ends in a
//! redirect or in [`Secrets`], every copy is redirected alike. Anything else is a refusal, which is not remembered.

use axum::{
    extract::{FromRequest, Path, Request, State},
    http::{Method, StatusCode, header},
    middleware::Next,
    response::{AppendHeaders, IntoResponse, Redirect, Response},
};
use serde::{Deserialize, Serialize};
use visto_core::{Code, Refusal};
use visto_gate::submissions::{Earlier, Submission};

use super::{
    form::{Form, Submitted},
    page::{ErrorPage, Shown},
    secrets::Secrets,
    visitor::{Nonce, Reviewer},
};
use crate::app::App;

#[derive(Serialize, Deserialize)]
struct Answer {
    location: String,
    cookies: Vec<String>,
    secrets: Option<Secrets>,
}

impl Answer {
    fn of(response: &Response, ticket: &str) -> Option<Self> {
        let (headers, secrets) = (response.headers(), response.extensions().get::<Secrets>().cloned());
        let location = match secrets {
            Some(_) => format!("/shown/{ticket}"),
            None if response.status() == StatusCode::SEE_OTHER => headers.get(header::LOCATION)?.to_str().ok()?.into(),
            None => return None,
        };
        let cookies = headers.get_all(header::SET_COOKIE).iter().filter_map(|line| line.to_str().ok());
        Some(Self { location, cookies: cookies.map(String::from).collect(), secrets })
    }

    fn redirect(self) -> Response {
        let cookies = self.cookies.into_iter().map(|line| (header::SET_COOKIE, line));
        (AppendHeaders(cookies), Redirect::to(&self.location)).into_response()
    }
}

fn repeat(earlier: Earlier<Answer>) -> Shown {
    match earlier {
        Earlier::Answered(answer) => Ok(answer.redirect()),
        Earlier::Forgotten => Err(ErrorPage::about(Code::WrongState, "done-before")),
        Earlier::CutShort => Err(ErrorPage::about(Code::WrongState, "cut-short")),
    }
}

/// One form, in all its copies. It is empty for a form with no nonce, each copy of which counts.
pub struct Once(Option<(Submission, String)>);

impl Once {
    /// Only someone who has `holder`, a credential, can get the answer again.
    pub fn new(app: &App, holder: &str, path: &str, form: &Form) -> Self {
        Self(form.nonce().map(|_| {
            let ticket = app.gate.secret().short_hash("form", &[path.as_bytes(), form.encoded().as_bytes()]);
            (app.gate.submission(holder, &ticket), ticket)
        }))
    }

    /// The answer to an earlier copy. It writes nothing, so it can come before a stranger's form has been checked.
    pub async fn earlier(&self, app: &App) -> Result<Option<Response>, ErrorPage> {
        let Some((submission, _)) = &self.0 else { return Ok(None) };
        app.gate.earlier(submission).await?.map(repeat).transpose()
    }

    pub async fn run(self, app: &App, work: impl Future<Output: IntoResponse> + Send + 'static) -> Shown {
        let Some((submission, ticket)) = self.0 else { return Ok(work.await.into_response()) };
        let gate = app.gate.clone();
        // A browser hangs up on the first copy when it sends the second.
        let task = app.gate.spawn(async move {
            if let Some(earlier) = gate.begin_submission(&submission).await? {
                return repeat(earlier);
            }
            let response = work.await.into_response();
            let answer = Answer::of(&response, &ticket);
            let is_kept = gate.end_submission(&submission, answer.as_ref()).await.is_ok();
            // The work is done, so a secret that could not be kept is still shown, this once.
            Ok(answer.filter(|_| is_kept).map_or(response, Answer::redirect))
        });
        task.await.map_err(|_| Refusal::unavailable(""))?
    }
}

/// Gives the forms of the pages behind it a nonce, and runs their handlers once.
pub async fn guard(State(app): State<App>, mut request: Request, next: Next) -> Shown {
    request.extensions_mut().insert(Nonce::random());
    if request.method() != Method::POST {
        return Ok(next.run(request).await);
    }
    let (parts, body) = request.into_parts();
    let Submitted(reviewer, form) = Submitted::from_request(Request::from_parts(parts.clone(), body), &app).await?;
    let once = Once::new(&app, &reviewer.cookie, parts.uri.path(), &form);
    once.run(&app, next.run(Request::from_parts(parts, form.encoded().into()))).await
}

pub async fn show(State(app): State<App>, reviewer: Reviewer, Path(ticket): Path<String>) -> Shown {
    match app.gate.earlier(&app.gate.submission(&reviewer.cookie, &ticket)).await? {
        Some(Earlier::Answered(Answer { secrets: Some(secrets), .. })) => Ok(secrets.draw(&reviewer.v, true)),
        _ => Err(ErrorPage::about(Code::NotFound, "no-longer-shown")),
    }
}
