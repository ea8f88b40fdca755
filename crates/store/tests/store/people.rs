//! People are found through their index, which follows every change to them.

use visto_core::{
    Period,
    authority::{Delegation, Grant, Person, Scope},
    id::DelegationId,
};
use visto_store::{Account, Store, Term, driver::Statement};

use crate::{fixture::Fixture, plans::explaining};

crate::on_both_databases!(the_index_follows_each_change, ten_times_the_people_cost_the_same);

fn grants(written: &[&str]) -> Vec<Grant> {
    written.iter().map(|grant| grant.parse().unwrap()).collect()
}

async fn add(store: &Store, name: &str, written: &[&str]) -> Person {
    let mut person = Person::listed(name.into(), grants(written));
    person.chat_accounts.insert("slack".into(), Some(format!("T1:{name}")));
    store.add_person(&person).await.unwrap();
    person
}

fn approvers() -> Vec<Term> {
    Term::holding("approve", Some(&"clinic/north".parse::<Scope>().unwrap()))
}

async fn found(store: &Store, terms: &[Term]) -> Vec<String> {
    store.people_with(terms).await.unwrap().iter().map(|person| person.name().into()).collect()
}

async fn the_index_follows_each_change(mut fixture: Fixture) {
    let store = &fixture.store;
    let everywhere = add(store, "a", &["approve"]).await;
    let above = add(store, "b", &["approve@clinic"]).await;
    let elsewhere = add(store, "c", &["approve@clinic/south", "audit"]).await;
    let stand_in = add(store, "d", &[]).await;
    assert_eq!(found(store, &approvers()).await, ["a", "b"]);
    assert_eq!(found(store, &[Term::chat_account("slack", "T2:c"), Term::address("d")]).await, ["c", "d"]);

    store.replace_person(&everywhere, &Person { grants: Vec::new(), admin: true, ..everywhere.clone() }).await.unwrap();
    assert_eq!(found(store, &[Term::admin()]).await, ["a"]);
    let account = Account { grants: grants(&["approve@clinic/north"]), ..Account::of(&elsewhere, "https://id", "1") };
    store.save_account((None, &account), (&elsewhere, false), None).await.unwrap();
    let now = store.now().await.unwrap();
    let delegation = Delegation {
        id: DelegationId::new(1),
        stand_in: stand_in.id,
        starts_at: now,
        ends_at: now + Period::days(1),
        grants: above.grants.clone(),
        is_unconfined: true,
    };
    store.replace_delegations(&above, &Person { delegations: vec![delegation], ..above.clone() }).await.unwrap();
    assert_eq!(found(store, &approvers()).await, ["b", "c", "d"]);
    assert_eq!(store.people_with(&approvers()).await.unwrap()[2].mandates.len(), 1);

    // As the migration leaves it.
    fixture.execute("DELETE FROM visto.people_index").await;
    fixture
        .execute("INSERT INTO visto.people_index (term, email, source) SELECT '', email, '' FROM visto.people")
        .await;
    // This opens the store again.
    explaining(&mut fixture).await;
    let store = &fixture.store;
    assert_eq!(found(store, &approvers()).await, ["b", "c", "d"]);
    assert_eq!(fixture.count("visto.people_index WHERE term = ''").await, 0);

    store.disconnect_account("https://id", "c", "").await.unwrap();
    store.remove_person("b").await.unwrap();
    assert_eq!(found(store, &approvers()).await, [""; 0]);
}

/// Each has a grant, an account and a stand-in. Their records are empty, since nothing is to read them.
async fn add_others(store: &Store, first: u32, last: u32) {
    let numbers = format!(
        "(WITH RECURSIVE up (n) AS (SELECT {first} UNION ALL SELECT n + 1 FROM up WHERE n < {last}) SELECT n FROM up) numbers"
    );
    for rows in [
        "people (email, record) SELECT 'p' || n, ''",
        "people_index (term, email, source) SELECT 't' || n, 'p' || n, ''",
        "accounts (issuer, subject, email, record) SELECT 'telegram', 's' || n, 'p' || n, ''",
        "delegations (id, giver, stand_in, ends_at) SELECT 'd' || n, 'p' || n, 'p' || (n + 1), n",
    ] {
        store.driver().write(vec![Statement::new(format!("INSERT INTO visto.{rows} FROM {numbers}"))]).await.unwrap();
    }
}

async fn ten_times_the_people_cost_the_same(mut fixture: Fixture) {
    add(&fixture.store, "own", &["approve@clinic"]).await;
    add_others(&fixture.store, 1, 1000).await;
    let (plain, driver) = (fixture.store.clone(), explaining(&mut fixture).await);
    let mut queries = Vec::new();
    // PostgreSQL's statistics stay those of the smaller number.
    for has_grown in [false, true] {
        if has_grown {
            add_others(&plain, 1001, 10_000).await;
        }
        driver.plans.lock().clear();
        for terms in [approvers(), vec![Term::chat_account("slack", "T1:own")], vec![Term::address("own")]] {
            assert_eq!(found(&fixture.store, &terms).await, ["own"]);
        }
        let plans = driver.plans.lock();
        // Every step that reads a table enters it by a key.
        let count = |steps: &[&str]| steps.iter().map(|step| plans.concat().matches(step).count()).sum::<usize>();
        assert_eq!(count(&["SCAN ", "Seq Scan"]), 0, "{plans:#?}");
        assert_eq!(count(&["Index Scan", "Index Only Scan"]), count(&["Index Cond"]), "{plans:#?}");
        queries.push(plans.len());
    }
    assert_eq!(queries, [6, 6]);
}
