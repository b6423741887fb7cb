use wiremock::matchers::path;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::thinkgate;

#[tokio::test(flavor = "multi_thread")]
async fn each_part_is_tried_and_a_broken_one_gets_a_remedy() {
    let (folder, provider) = (tempfile::tempdir().unwrap(), MockServer::start().await);
    Mock::given(path("/v1/models")).respond_with(ResponseTemplate::new(401)).mount(&provider).await;
    let url = provider.uri();

    let well = thinkgate(&folder, &format!("doctor --pack refunds --judge none --upstream {url}/v1"));
    assert_eq!(
        (well.code, well.out.lines().filter(|line| line.starts_with("ok")).count()),
        (0, 4),
        "{}",
        well.out
    );

    let ill = thinkgate(
        &folder,
        &format!("doctor --pack refund --judge systemone:{url} --upstream {url}/v2 --db mysql://x"),
    );
    assert_eq!(ill.code, 1);
    for remedy in ["thinkgate init", "Check its URL and key", "ending in /v1", "sqlite://PATH"] {
        assert!(ill.out.contains(remedy), "{}", ill.out);
    }
}
