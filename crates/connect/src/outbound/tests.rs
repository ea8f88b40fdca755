//! The guard's decisions are tried as pure functions. Connections go only to servers that a test starts on loopback.

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpSocket},
    sync::mpsc::{UnboundedReceiver, unbounded_channel},
};
use visto_core::Period;

use super::*;
use crate::{http::describe, smtp::Smtp};

fn hosts(entries: &[&str]) -> Hosts {
    Hosts::parse(entries).unwrap()
}

fn guard(allowed: &[&str]) -> Guard {
    Guard { allowed: hosts(allowed) }
}

fn passes(guard: &Guard, host: &str) -> bool {
    guard.check_url(&format!("https://{host}/").parse().unwrap(), false).is_ok()
}

fn addresses(list: &str) -> Vec<SocketAddr> {
    list.split_whitespace().map(|address| SocketAddr::new(address.parse().unwrap(), 0)).collect()
}

#[test]
fn special_addresses_are_refused_in_every_spelling() {
    let special = "127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 0x7f.1 127.0.0.1. %31%32%37.0.0.1 ①②⑦.0.0.1 0 \
        0.1.2.3 10.255.255.255 100.64.0.0 100.127.255.255 168.63.129.16 169.254.0.1 172.16.0.0 172.31.255.255 \
        192.0.0.8 192.0.2.1 192.88.99.1 192.168.1.1 198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 \
        255.255.255.255 example.com@10.0.0.1 localhost LOCALHOST. app.localhost \
        [::] [::1] [::ffff:127.0.0.1] [::ffff:a00:1] [::10.0.0.1] [::8.8.8.8] [::ffff:0:10.0.0.1] [64:ff9b::10.0.0.1] \
        [64:ff9b:1::8.8.8.8] [2002:a00:1::] [2001::1] [2001:db8::1] [2600::5efe:10.0.0.1] [3fff::1] [100::1] \
        [fc00::1] [fd00::1] [fe80::1] [fec0::1] [ff02::1]";
    for host in special.split_whitespace() {
        assert!(!passes(&guard(&[]), host), "{host}");
    }
    let public = "8.8.8.8 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 198.20.0.0 \
        223.255.255.255 [2600::1] [2001:200::1] [::ffff:8.8.8.8] [64:ff9b::8.8.8.8] example.com localhost.example.com";
    for host in public.split_whitespace() {
        assert!(passes(&guard(&[]), host), "{host}");
    }
}

#[test]
fn only_what_is_listed_is_allowed() {
    let guard = guard(&["127.0.0.1", "10.1.0.0/16", "[fd00::1]", "CRM.internal.", "*.clinics.internal"]);
    for host in ["127.0.0.1", "127.1", "[::ffff:127.0.0.1]", "localhost", "10.1.255.1", "[fd00::1]"] {
        assert!(passes(&guard, host), "{host}");
    }
    for host in ["127.0.0.2", "[::1]", "10.2.0.1", "[fd00::2]", "[64:ff9b::127.0.0.1]"] {
        assert!(!passes(&guard, host), "{host}");
    }
    let may_be_private = |name| guard.sift(name, addresses("192.168.0.1")).is_ok();
    assert!(["crm.internal", "crm.internal.", "a.b.clinics.internal"].into_iter().all(may_be_private));
    let others = ["a.crm.internal", "xcrm.internal", "clinics.internal", "xclinics.internal", "crm.internal.example"];
    assert!(!others.into_iter().any(may_be_private));
}

#[test]
fn a_list_takes_only_hosts() {
    for entry in ["", "*", "*.", "a*.example.com", "http://a.example", "a.example:80", "10.1", "10.0.0.0/33", "a,b"] {
        assert!(Hosts::parse(&[entry]).is_err(), "{entry}");
    }
}

#[test]
fn of_several_addresses_only_the_public_are_tried_and_a_proxy_gets_none() {
    let (guard, mixed) = (guard(&[]), addresses("10.0.0.1 8.8.8.8 ::1 ::ffff:192.168.0.1 2600::1"));
    assert_eq!(guard.sift("a.example", mixed.clone()), Ok(addresses("8.8.8.8 2600::1")));
    assert_eq!(guard.sift("a.example", addresses("10.0.0.1 ::1")), Err(Blocked::NotPublic("a.example".into())));
    assert!(guard.check_all("a.example", mixed).is_err());
    assert!(guard.check_all("a.example", addresses("8.8.8.8 2600::1")).is_ok());
}

#[test]
fn through_a_proxy_an_unlisted_name_needs_tls() {
    let check = |url: &str, is_proxied| guard(&["crm.internal"]).check_url(&url.parse().unwrap(), is_proxied);
    assert_eq!(check("http://a.example", true), Err(Blocked::NeedsTls("a.example".into())));
    assert!(check("https://10.0.0.1", true).is_err());
    assert!(check("http://a.example", false).is_ok());
    assert!(["https://a.example", "http://8.8.8.8", "http://crm.internal"].iter().all(|url| check(url, true).is_ok()));
}

#[test]
fn a_mail_servers_address_is_judged_in_every_spelling() {
    let guarded = Outbound::default().guarded(Hosts::default());
    for host in ["127.0.0.1", "0x7f.1", "2130706433", "::1", "::ffff:10.0.0.1", "localhost"] {
        assert!(guarded.check_host(host).is_err(), "{host}");
    }
    assert!(["mail.example.com", "2600::1"].iter().all(|host| guarded.check_host(host).is_ok()));
}

/// `localhost` may be ::1 too, so the same port is held there, by a socket that refuses connections.
async fn listen() -> (TcpListener, Option<TcpSocket>) {
    loop {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let twin = SocketAddr::new("::1".parse().unwrap(), listener.local_addr().unwrap().port());
        match TcpSocket::new_v6().and_then(|socket| socket.bind(twin).map(|()| socket)) {
            Err(error) if error.kind() == std::io::ErrorKind::AddrInUse => {}
            held => return (listener, held.ok()),
        }
    }
}

/// Answers every call with 204, and gives the first line of each.
async fn server() -> (u16, UnboundedReceiver<String>) {
    let ((listener, held), (heard, lines)) = (listen().await, unbounded_channel());
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        let _held = held;
        while let Ok((mut connection, _)) = listener.accept().await {
            let mut head = [0; 1024];
            let length = connection.read(&mut head).await.unwrap();
            heard.send(String::from_utf8_lossy(&head[..length]).lines().next().unwrap_or("").into()).unwrap();
            connection.write_all(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n").await.unwrap();
        }
    });
    (port, lines)
}

async fn get(outbound: &Outbound, url: &str) -> Result<u16, String> {
    let answer = outbound.client(Duration::from_secs(60)).get(url).send().await;
    answer.map(|answer| answer.status().as_u16()).map_err(describe)
}

#[tokio::test]
async fn a_guarded_client_connects_only_where_it_may() {
    let ((port, mut heard), open) = (server().await, Outbound::default());
    // With 127.0.0.1 unlisted and ::1 listed, `localhost` passes as a name, and its addresses decide.
    let (closed, by_address) = (open.guarded(Hosts::default()), open.guarded(hosts(&["::1"])));
    for host in ["127.0.0.1", "0x7f.1", "localhost"] {
        let url = format!("http://{host}:{port}/");
        assert_eq!(get(&open, &url).await, Ok(204));
        assert_eq!(get(&open.guarded(hosts(&["127.0.0.1"])), &url).await, Ok(204));
        assert_eq!([heard.try_recv().unwrap(), heard.try_recv().unwrap()], ["GET / HTTP/1.1"; 2]);
        let refusal = get(&closed, &url).await.unwrap_err();
        assert!(refusal.starts_with("Could not connect") && refusal.contains("not a public address"), "{refusal}");
        assert!(get(&by_address, &url).await.is_err());
        assert!(heard.is_empty());
    }
}

#[tokio::test]
async fn the_guard_judges_the_target_and_not_the_proxy() {
    let ((proxy, mut asked), (port, mut heard)) = (server().await, server().await);
    let through = |except| Outbound::through(&format!("http://127.0.0.1:{proxy}"), hosts(except)).unwrap();
    let (by_name, by_address) = (format!("http://localhost:{port}/"), format!("http://127.0.0.1:{port}/"));

    let guarded = through(&[]).guarded(hosts(&["localhost"]));
    assert_eq!(get(&guarded, &by_name).await, Ok(204));
    assert_eq!(asked.try_recv().unwrap(), format!("GET {by_name} HTTP/1.1"));
    assert!(get(&guarded, &by_address).await.unwrap_err().contains("not a public address"));

    let secure = format!("https://localhost:{port}/");
    let trusting = |allowed| through(&[]).trusting(b"").unwrap().guarded(hosts(allowed));
    assert!(get(&trusting(&["::1"]), &secure).await.unwrap_err().contains("not a public address"));
    assert!(asked.is_empty());
    assert!(get(&trusting(&["::1", "127.0.0.1"]), &secure).await.is_err());
    assert_eq!(asked.try_recv().unwrap(), format!("CONNECT localhost:{port} HTTP/1.1"));

    let excepted = through(&["127.0.0.1"]);
    assert!(get(&excepted.guarded(Hosts::default()), &by_address).await.is_err());
    assert!(heard.is_empty());
    assert_eq!(get(&excepted, &by_address).await, Ok(204));
    assert!(heard.try_recv().is_ok() && asked.is_empty());
}

#[tokio::test]
async fn guarded_mail_connects_only_where_it_may() {
    let (listener, _held) = listen().await;
    let url = format!("smtp://localhost:{}", listener.local_addr().unwrap().port());
    let smtp = |allowed| Smtp::new(&url, Period::seconds(60), None, &Outbound::default().guarded(hosts(allowed)));
    let sender = "visto@example.com".parse().unwrap();
    assert!(smtp(&[]).is_err());
    let (elsewhere, allowed) = (smtp(&["::1"]).unwrap(), smtp(&["127.0.0.1"]).unwrap());
    tokio::select! {
        greeted = elsewhere.greet(&sender) => assert!(greeted.is_err()),
        _ = listener.accept() => panic!("it connected to an address that is not listed"),
    }
    tokio::select! {
        greeted = allowed.greet(&sender) => panic!("it did not connect: {greeted:?}"),
        _ = listener.accept() => {}
    }
}
