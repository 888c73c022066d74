//! The fields that abn uses of `temporal.api.workflowservice.v1`, under their numbers in
//! <https://github.com/temporalio/api>. A request is named after its method.

use std::collections::HashMap;
use std::time::Duration;

use prost::Message;

/// Of `CommandType`.
pub const SCHEDULE_ACTIVITY_TASK: i32 = 1;
pub const COMPLETE_WORKFLOW_EXECUTION: i32 = 4;
/// Of `QueryResultType`.
pub const ANSWERED: i32 = 1;

/// `google.protobuf.Duration`.
#[derive(Clone, Message)]
pub struct Span {
    #[prost(int64, tag = "1")]
    pub seconds: i64,
}

/// A `TaskQueue`, a `WorkflowType` or an `ActivityType`.
#[derive(Clone, Message)]
pub struct Named {
    #[prost(string, tag = "1")]
    pub name: String,
}

#[derive(Clone, Message)]
pub struct WorkflowExecution {
    #[prost(string, tag = "1")]
    pub workflow_id: String,
}

#[derive(Clone, Message)]
pub struct Payloads {
    #[prost(message, repeated, tag = "1")]
    pub payloads: Vec<Payload>,
}

#[derive(Clone, Message)]
pub struct Payload {
    #[prost(map = "string, bytes", tag = "1")]
    pub metadata: HashMap<String, Vec<u8>>,
    #[prost(bytes, tag = "2")]
    pub data: Vec<u8>,
}

#[derive(Clone, Message)]
pub struct RetryPolicy {
    #[prost(int32, tag = "4")]
    pub maximum_attempts: i32,
}

#[derive(Clone, Message)]
pub struct DescribeNamespace {
    #[prost(string, tag = "1")]
    pub namespace: String,
}

#[derive(Clone, Message)]
pub struct StartWorkflowExecution {
    #[prost(string, tag = "1")]
    pub namespace: String,
    #[prost(string, tag = "2")]
    pub workflow_id: String,
    #[prost(message, optional, tag = "3")]
    pub workflow_type: Option<Named>,
    #[prost(message, optional, tag = "4")]
    pub task_queue: Option<Named>,
    #[prost(message, optional, tag = "6")]
    pub workflow_execution_timeout: Option<Span>,
    #[prost(string, tag = "9")]
    pub identity: String,
    #[prost(string, tag = "10")]
    pub request_id: String,
}

#[derive(Clone, Message)]
pub struct TerminateWorkflowExecution {
    #[prost(string, tag = "1")]
    pub namespace: String,
    #[prost(message, optional, tag = "2")]
    pub workflow_execution: Option<WorkflowExecution>,
    #[prost(string, tag = "3")]
    pub reason: String,
}

/// The request of both `PollWorkflowTaskQueue` and `PollActivityTaskQueue`.
#[derive(Clone, Message)]
pub struct Poll {
    #[prost(string, tag = "1")]
    pub namespace: String,
    #[prost(message, optional, tag = "2")]
    pub task_queue: Option<Named>,
    #[prost(string, tag = "3")]
    pub identity: String,
}

/// The response of `PollWorkflowTaskQueue`. It has no token if the poll ran out.
#[derive(Clone, Message)]
pub struct WorkflowTask {
    #[prost(bytes, tag = "1")]
    pub task_token: Vec<u8>,
    #[prost(message, optional, tag = "2")]
    pub workflow_execution: Option<WorkflowExecution>,
    #[prost(int64, tag = "4")]
    pub previous_started_event_id: i64,
    #[prost(message, optional, tag = "10")]
    pub query: Option<WorkflowQuery>,
}

/// The same for `PollActivityTaskQueue`.
#[derive(Clone, Message)]
pub struct ActivityTask {
    #[prost(bytes, tag = "1")]
    pub task_token: Vec<u8>,
    #[prost(message, optional, tag = "4")]
    pub workflow_execution: Option<WorkflowExecution>,
    #[prost(message, optional, tag = "5")]
    pub activity_type: Option<Named>,
    #[prost(message, optional, tag = "16")]
    pub heartbeat_timeout: Option<Span>,
}

#[derive(Clone, Message)]
pub struct RespondWorkflowTaskCompleted {
    #[prost(bytes, tag = "1")]
    pub task_token: Vec<u8>,
    #[prost(message, repeated, tag = "2")]
    pub commands: Vec<Command>,
    #[prost(string, tag = "9")]
    pub namespace: String,
}

#[derive(Clone, Message)]
pub struct Command {
    #[prost(int32, tag = "1")]
    pub command_type: i32,
    #[prost(message, optional, tag = "2")]
    pub schedule_activity_task: Option<ScheduleActivityTask>,
    #[prost(message, optional, tag = "4")]
    pub complete_workflow_execution: Option<()>,
}

#[derive(Clone, Message)]
pub struct ScheduleActivityTask {
    #[prost(string, tag = "1")]
    pub activity_id: String,
    #[prost(message, optional, tag = "2")]
    pub activity_type: Option<Named>,
    #[prost(message, optional, tag = "4")]
    pub task_queue: Option<Named>,
    #[prost(message, optional, tag = "8")]
    pub schedule_to_start_timeout: Option<Span>,
    #[prost(message, optional, tag = "9")]
    pub start_to_close_timeout: Option<Span>,
    #[prost(message, optional, tag = "10")]
    pub heartbeat_timeout: Option<Span>,
    #[prost(message, optional, tag = "11")]
    pub retry_policy: Option<RetryPolicy>,
}

/// The request of both `RecordActivityTaskHeartbeat` and `RespondActivityTaskCompleted`.
#[derive(Clone, Message)]
pub struct ActivityReport {
    #[prost(bytes, tag = "1")]
    pub task_token: Vec<u8>,
    #[prost(string, tag = "3")]
    pub identity: String,
    #[prost(string, tag = "4")]
    pub namespace: String,
}

#[derive(Clone, Message)]
pub struct WorkflowQuery {
    #[prost(string, tag = "1")]
    pub query_type: String,
    #[prost(message, optional, tag = "2")]
    pub query_args: Option<Payloads>,
}

#[derive(Clone, Message)]
pub struct QueryWorkflow {
    #[prost(string, tag = "1")]
    pub namespace: String,
    #[prost(message, optional, tag = "2")]
    pub execution: Option<WorkflowExecution>,
    #[prost(message, optional, tag = "3")]
    pub query: Option<WorkflowQuery>,
}

#[derive(Clone, Message)]
pub struct QueryWorkflowResponse {
    #[prost(message, optional, tag = "1")]
    pub query_result: Option<Payloads>,
}

#[derive(Clone, Message)]
pub struct RespondQueryTaskCompleted {
    #[prost(bytes, tag = "1")]
    pub task_token: Vec<u8>,
    #[prost(int32, tag = "2")]
    pub completed_type: i32,
    #[prost(message, optional, tag = "3")]
    pub query_result: Option<Payloads>,
    #[prost(string, tag = "6")]
    pub namespace: String,
}

pub fn named(name: &str) -> Option<Named> {
    Some(Named { name: name.to_owned() })
}

pub fn span(time: Duration) -> Option<Span> {
    Some(Span { seconds: time.as_secs().cast_signed() })
}

pub fn execution(workflow: &str) -> Option<WorkflowExecution> {
    Some(WorkflowExecution { workflow_id: workflow.to_owned() })
}

pub fn payloads(data: Vec<u8>) -> Option<Payloads> {
    let metadata = [("encoding".to_owned(), b"binary/plain".to_vec())].into();
    Some(Payloads { payloads: vec![Payload { metadata, data }] })
}

pub fn data(payloads: Option<Payloads>) -> Vec<u8> {
    payloads.and_then(|mut all| all.payloads.pop()).map(|last| last.data).unwrap_or_default()
}
