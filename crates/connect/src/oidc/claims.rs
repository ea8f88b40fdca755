//! What a provider says of an account, in its ID token and at its userinfo endpoint.

use serde_json::Value;
use visto_core::{
    Code,
    authority::{Grant, check_name, normal_email},
};
use visto_gate::{Denial, Vouched};

use super::{Endpoints, GOOGLE, Provider};
use crate::jwt::{claim, fetch, is_true};

impl Provider {
    /// The claims of the ID token in an answer of the token endpoint.
    pub(super) async fn id_token(&self, endpoints: &Endpoints, tokens: &Value) -> Result<Value, Denial> {
        let alias = (self.settings.issuer == GOOGLE).then_some("accounts.google.com");
        endpoints.issuer.claims(tokens["id_token"].as_str().unwrap_or(""), alias).await.map_err(|refusal| {
            let denial = if refusal.code == Code::Unavailable { Denial::Unreachable } else { Denial::Refused };
            self.deny(denial, &refusal.detail)
        })
    }

    pub(super) async fn userinfo(&self, endpoints: &Endpoints, tokens: &Value, subject: &str) -> Option<Value> {
        let call = self.http.get(endpoints.userinfo.as_ref()?).bearer_auth(tokens["access_token"].as_str()?);
        fetch(call).await.ok().filter(|more| more["sub"] == subject)
    }

    /// By the standard, a provider may keep the claims of a scope out of the ID token, and give them only as userinfo.
    pub(super) async fn vouch(&self, endpoints: &Endpoints, tokens: &Value, claims: &Value) -> Result<Vouched, Denial> {
        let mut vouched = Vouched { refresh_token: self.refresh_token(tokens), ..self.read(claims)? };
        let lacks_email = claims["email"].is_null();
        let lacks_verdict = claims[&self.settings.verified_claim].is_null();
        let lacks_groups = !self.settings.groups.is_empty() && self.groups(claims).is_null();
        if endpoints.userinfo.is_none() || !(lacks_email || lacks_verdict || lacks_groups) {
            return Ok(vouched);
        }
        match self.userinfo(endpoints, tokens, &vouched.subject).await {
            Some(more) => {
                // The address and the word that it is verified must come from one source.
                vouched.email = self.verified_email(if lacks_email || lacks_verdict { &more } else { claims });
                vouched.grants = self.grants(if lacks_groups { &more } else { claims });
            }
            None if lacks_email || lacks_groups => {
                return Err(self.deny(Denial::Unreachable, "the userinfo endpoint gave no answer"));
            }
            // An account that is already known needs no address.
            None => {}
        }
        Ok(vouched)
    }

    /// It is kept only where there are groups to confirm.
    pub(super) fn refresh_token(&self, tokens: &Value) -> Option<String> {
        let is_wanted = !self.settings.groups.is_empty() && self.settings.offline_access != Some(false);
        tokens["refresh_token"].as_str().filter(|token| is_wanted && !token.is_empty()).map(String::from)
    }

    fn read(&self, claims: &Value) -> Result<Vouched, Denial> {
        let settings = &self.settings;
        let is_ours = claims.get("azp").is_none_or(|party| *party == settings.client_id);
        let subject = claims["sub"].as_str().filter(|subject| is_ours && check_name(subject).is_ok());
        let subject = subject.ok_or_else(|| self.deny(Denial::Refused, "the ID token is not for this client"))?;
        if settings.hosted_domain.as_ref().is_some_and(|domain| claims["hd"] != *domain) {
            return Err(Denial::WrongDomain);
        }
        // Entra leaves the groups out above 200, which must not read as having none.
        if !settings.groups.is_empty() && claims["_claim_names"].get(&settings.groups_claim).is_some() {
            return Err(self.deny(Denial::TooManyGroups, "the groups were left out. Use application roles"));
        }
        Ok(self.vouched(subject, claims))
    }

    pub(super) fn vouched(&self, subject: &str, claims: &Value) -> Vouched {
        Vouched {
            provider: self.settings.name.clone(),
            issuer: self.settings.issuer.clone(),
            subject: subject.into(),
            email: self.verified_email(claims),
            grants: self.grants(claims),
            lasts: self.settings.grants_last,
            refresh_token: None,
        }
    }

    fn verified_email(&self, claims: &Value) -> Option<String> {
        normal_email(claims["email"].as_str().filter(|_| is_true(&claims[&self.settings.verified_claim]))?).ok()
    }

    /// The claim's name may have dots of its own, or be a path.
    fn groups<'a>(&self, claims: &'a Value) -> &'a Value {
        claim(claims, &self.settings.groups_claim)
    }

    fn grants(&self, claims: &Value) -> Vec<Grant> {
        let groups = self.groups(claims);
        let groups = groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice);
        let mut grants = Vec::new();
        for grant in groups.iter().filter_map(|group| self.settings.groups.get(group.as_str()?)).flatten() {
            if !grants.contains(grant) {
                grants.push(grant.clone());
            }
        }
        grants
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::oidc::ProviderSettings;

    fn read(changes: Value) -> Result<Vouched, Denial> {
        let settings = ProviderSettings {
            name: "work".into(),
            label: "Work".into(),
            issuer: "https://id.example.com".into(),
            client_id: "visto".into(),
            client_secret: None,
            scopes: Vec::new(),
            groups_claim: "groups".into(),
            groups: [("sales".into(), vec!["offers.approve".parse().unwrap()])].into(),
            verified_claim: "email_verified".into(),
            hosted_domain: Some("example.com".into()),
            grants_last: visto_gate::GRANTS_LAST,
            offline_access: None,
        };
        let mut claims = json!({ "sub": "1", "hd": "example.com", "email": "A@example.com", "groups": ["sales"] });
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        Provider::new(settings, &Default::default()).read(&claims)
    }

    #[test]
    fn a_token_for_another_party_or_domain_is_refused() {
        assert_eq!(read(json!({})).unwrap().grants.len(), 1);
        assert_eq!(read(json!({ "azp": "other" })).err(), Some(Denial::Refused));
        assert_eq!(read(json!({ "hd": null })).err(), Some(Denial::WrongDomain));
        assert_eq!(read(json!({ "_claim_names": { "groups": "src1" } })).err(), Some(Denial::TooManyGroups));
    }

    #[test]
    fn only_a_verified_address_counts() {
        for yes in [json!(true), json!("true"), json!("1"), json!(1)] {
            assert_eq!(read(json!({ "email_verified": yes })).unwrap().email.as_deref(), Some("a@example.com"));
        }
        for no in [json!(false), json!("false"), json!("0"), json!(0), json!("")] {
            assert_eq!(read(json!({ "email_verified": no })).unwrap().email, None);
        }
        assert_eq!(read(json!({})).unwrap().email, None);
    }
}
