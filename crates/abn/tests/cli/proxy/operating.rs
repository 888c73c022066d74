//! Tenants, and stopping.

use super::*;

#[test]
fn a_header_names_the_tenant_in_place_of_the_request() {
    let (primary, shadow) = (Scripted::start(right), Scripted::start(right));
    let project = Project::new(&primary.base_url, 0);
    let proxy =
        Proxy::between(&project, &primary, &shadow, "--max-calls 9 --tenant-header X-Tenant");
    for (n, header) in
        (0..).zip(["x-tenant: acme\r\n", "X-TENANT: acme\r\n", "x-tenant: zeta\r\n", ""])
    {
        let mut body = question(n);
        body["user"] = json!("someone");
        rest(send(&proxy.address, CHAT, header, &body.to_string()));
    }
    wait_until(|| shadow.bill().calls == 4);
    proxy.stop();
    assert!(!is_on_disk(&project, "acme"));
    for (tenant, purged) in [("someone", 0), ("acme", 2), ("zeta", 1)] {
        let ran = project.abn(&format!("traffic --purge-tenant {tenant} --json"));
        assert_eq!(ran.json(0)["purged"], purged);
    }
    project
        .abn(&format!(
            "proxy --upstream {0} --shadow {0} --tenant-header x-tenant:",
            primary.base_url
        ))
        .says(2, &["bare name"]);
}

#[test]
fn on_sigterm_a_reply_under_way_is_finished_and_copied() {
    let ((primary, url), shadow) = (by_hand(), Scripted::start(right));
    let project = Project::new(&url, 0);
    let flags = format!("--shadow {} --sample 1 --max-calls 9", shadow.base_url);
    let proxy = Proxy::start(&project, &url, &flags);
    let (address, request) = (proxy.address.clone(), question(7).to_string());
    let caller = send(&address, CHAT, "", &request);
    let mut upstream = patient(primary.accept().unwrap().0);
    read_until(&mut upstream, &request);

    let stopping = std::thread::spawn(|| proxy.stop());
    wait_until(|| TcpStream::connect(&address).is_err());
    let message = json!({"role": "assistant", "content": "7"});
    let body = json!({"choices": [{"message": message, "finish_reason": "stop"}]}).to_string();
    let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n", body.len());
    upstream.write_all((head + &body).as_bytes()).unwrap();
    assert!(rest(caller).ends_with(&body));
    assert_eq!(stopping.join().unwrap(), json!({}));
    assert_eq!(project.abn("traffic --json").json(0)["agreed"], 1);
}
