use super::*;
use crate::api::migration::Migration;
use crate::api::view::TopicView;
use crate::cli::import;

const MIGRATION: &str = "apiVersion: causey.dev/v1alpha1
kind: Migration
metadata:
  name: orders
spec:
  kafka:
    bootstrapServers: broker:9092
  source:
    applicationId: orders-v1
    processingGuarantee: exactly_once
    inputTopics: [orders]
  target:
    applicationId: orders-v2
    replicationFactor: 3
    sameTopology: true
";
const VIEW: &str = "kind: TopicView
metadata:
  name: french
spec:
  key: NULL
  transformation:
    statement: SELECT * FROM orders WHERE city IN ('Orléans', '東京')
";
const STOATFLOW: &str = "kafka:
  bootstrap.servers: broker:9092
  security.protocol: SSL
source:
  applicationId: old
  processingGuarantee: exactly_once
  inputTopics: [orders]
target:
  applicationId: new
  replicationFactor: 3
stores:
  - ksName: totals
    type: kv-timestamped
    emitFrontier: true
";
const CONDUKTOR: &str = "apiVersion: gateway/v2
kind: TopicView
metadata:
  name: orders_fr
spec:
  transformation:
    statement: SELECT * FROM orders WHERE city = 'Orléans'
  onError:
    type: DROP
";
const DATRIS: &str = "kafkaConsumer:
  bootstrapServers: broker:9092
  groupId: shared
  topicPrefix: shop
---
name: orders
source:
  streamAttributes:
    type: kafka
  fileAttributes:
    csvAttributes:
      header: true
  schemaProperties:
    fields:
      - name: prénom
        type: string
destination:
  database:
    dbName: магазин
    table: orders
    usePostgres: true
";

fn open(bytes: &[u8]) -> Result<Documents, Failure> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Documents::read(file.path())
}

/// The resources that Causey makes of a file, which is of the same sort as `clean`.
fn read(clean: &str, bytes: &[u8]) -> Result<Value, String> {
    let made = open(bytes).and_then(|documents| match clean {
        MIGRATION => documents.one::<Migration>(|_| {}).map(|one| json!(one)),
        VIEW => documents.one::<TopicView>(|_| {}).map(|one| json!(one)),
        _ => import::convert(&[documents]).map(|imported| json!(imported.resources)),
    });
    made.map_err(|failure| failure.to_string())
}

fn field_names() -> regex::Regex {
    regex::Regex::new(r"(?m)^([ -]*)([\w.]+):").unwrap()
}

#[test]
fn every_sort_of_file_reads_the_same_as_people_type_and_save_it() {
    for clean in [MIGRATION, VIEW, STOATFLOW, CONDUKTOR, DATRIS] {
        let utf16 = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(unit).collect();
        let shouted = field_names().replace_all(clean, |name: &regex::Captures| name[0].to_uppercase());
        let documents = open(clean.as_bytes()).unwrap().values;
        let texts = [
            format!("\u{feff}{clean}"),
            clean.replace('\n', "\r\n"),
            clean.replace('\n', "  \n\n").replace(": ", " :   "),
            shouted.into_owned(),
            clean.replace("exactly_once", "EXACTLY_ONCE").replace("DROP", "Drop").replace("TopicView", "topicview"),
            clean.replace(": 3", ": '3'").replace(": true", ": \"True\""),
            format!("---\n# nothing\n---\nkind: ConfigMap\n---\n{clean}...\n---\n"),
            format!("{:#}", json!(documents)).replace("  ", "\t"),
            json!({"kind": "List", "items": documents}).to_string(),
        ];
        let expected = read(clean, clean.as_bytes()).unwrap();
        for bytes in texts.map(String::into_bytes).into_iter().chain([u16::to_le_bytes, u16::to_be_bytes].map(utf16)) {
            assert_eq!(read(clean, &bytes).as_ref(), Ok(&expected), "{}", String::from_utf8_lossy(&bytes));
        }
    }
    assert_eq!(read(VIEW, VIEW.as_bytes()).unwrap()["spec"]["key"], "NULL");
}

#[test]
fn every_misspelt_field_is_refused_with_the_right_one() {
    for clean in [MIGRATION, VIEW, STOATFLOW, CONDUKTOR, DATRIS] {
        for name in field_names().captures_iter(clean).map(|found| found.get(2).unwrap()) {
            let mut bytes = clean.as_bytes().to_vec();
            bytes.remove(name.start() + 1);
            let outcome = read(clean, &bytes);
            let hint = format!("did you mean `{}`?", name.as_str());
            assert!(outcome.as_ref().is_err_and(|error| error.contains(&hint)), "{hint} {outcome:?}");
        }
    }
}

#[test]
fn wrong_file_is_refused_with_the_cause() {
    for (from, to, expected) in [
        ("kind: Migration", "kind: Migraton", "did you mean `Migration`?"),
        ("kind: Migration", "kind: Move", "none of Migration"),
        ("exactly_once", "exactly_one", "did you mean `exactly_once`?"),
        ("exactly_once", "at_least_once", "needs cleanShutdown"),
        ("orders-v2", "orders-v1", "target.applicationId must differ"),
        ("orders-v2", "1.10", "put it in quotes"),
        (": 3", ": 0", "spec.target.replicationFactor"),
        (": 3", ": 3\n    ReplicationFactor: 1", "duplicate field"),
        (": true", ": true\nsuspend: true", "unknown field `suspend`"),
        (": true", ": true\n---\nkind: Migration\nmetadata: {name: orders}", "two Migrations"),
        ("[orders]", "['a b']", "spec.source.inputTopics.0"),
    ] {
        let error = read(MIGRATION, MIGRATION.replace(from, to).as_bytes()).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    let latin = encoding_rs::WINDOWS_1252.encode(CONDUKTOR).0;
    assert!(read(CONDUKTOR, &latin).unwrap_err().contains("line 7 is not UTF-8"));
}

#[test]
fn secret_gives_the_same_text_however_it_was_put_there_and_is_never_quoted() {
    let secrets = |body| open(format!("kind: Secret\nmetadata: {{name: s}}\n{body}").as_bytes())?.secrets();
    let marked = format!("data: {{p: {}}}", BASE64_STANDARD.encode("\u{feff}007\r\n"));
    for body in
        ["stringData: {p: 007}", "stringData:\n  p: |\n    007\n", "data:\n  p: |\n    MDA3\n    Cg==\n", &marked]
    {
        assert_eq!(secrets(body).unwrap()[0].text("p").unwrap().0, "007", "{body}");
    }
    for body in ["stringData: hunter2", "data: {p: hunter2}", "stringDate: {p: hunter2}"] {
        let error = secrets(body).err().unwrap().to_string();
        assert!(error.contains("Secret \"s\"") && !error.contains("hunter2"), "{error}");
    }
}
