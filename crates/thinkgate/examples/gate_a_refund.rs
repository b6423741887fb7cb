//! The gate as a Rust library: a refund is sent back, revised, held, approved and claimed.
//! The agent is scripted, and there is no judge.

use serde_json::json;
use thinkgate::service::{Action, CheckRequest, Claim, DEFAULT_AGENT, Service, ServiceOptions, Thread};
use thinkgate::store::Store;
use thinkgate::{Checker, Conversation, Message, Settings, Step, ToolCall};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let settings = Settings { pack: Some("refunds".into()), judge: "none".into(), ..Settings::default() };
    let store = Store::open("sqlite::memory:").await?;
    let service = Service::new(Checker::open(&settings)?, store, ServiceOptions::default());

    let order = json!({
        "order_id": "F-52", "customer_id": "C-7", "status": "delivered", "total": 46, "refunded": 0,
        "items": [{"name": "Sushi platter", "price": 40, "status": "missing"}],
    });
    let history = Conversation::from(vec![
        Message::user("The sushi platter was missing from order F-52. Please refund it."),
        Message::calling(vec![ToolCall::new("1", "lookup_order", r#"{"order_id": "F-52"}"#)]),
        Message::result("1", order.to_string()),
    ]);

    for amount in [46, 40] {
        let arguments = json!({"order_id": "F-52", "amount": amount, "reason": "missing item"});
        let mut conversation = history.clone();
        conversation.push(Message::calling(vec![ToolCall::new("2", "issue_refund", arguments.to_string())]));
        let mut request = CheckRequest::new(Thread::named(DEFAULT_AGENT, "chat-1")?, conversation, "example");
        request.context.insert("customer_id".into(), "C-7".into());

        let ruling = service.check(request).await?;
        if let Step::Revise { feedback } = &ruling.step {
            println!("{feedback}\n");
        }
        for review in &ruling.reviews {
            service.decide(&review.id, "ada", Action::Approve, None).await?;
            let release = service.claim(&review.id, DEFAULT_AGENT, Claim::default()).await?;
            println!("Released once: {} {}", release.call.name, release.call.arguments);
        }
    }
    Ok(())
}
