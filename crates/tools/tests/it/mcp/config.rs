//! Mistakes in `.mcp.json`.

use homing_tools::McpConfig;

use crate::support::{World, has};

#[tokio::test]
async fn a_wrong_type_names_its_key_and_line_and_never_its_value() {
    for (field, expected) in [
        (r#""timeout": "5000""#, ":4: `db.timeout` must be a whole number of milliseconds"),
        (r#""timeout": -1"#, ":4: `db.timeout` must be a whole number"),
        (r#""args": "--key hush""#, ":4: `db.args` must be a list of strings"),
        ("\"args\": [\n\"--port\",\n5432]", ":6: `db.args[1]` must be a string"),
        ("\"env\": {\"A\": \"hush\",\r\n\"PORT\": 5432}", ":5: `db.env.PORT` must be a string"),
        (r#""headers": "Bearer hush""#, ":4: `db.headers` must be an object"),
        (r#""command": ["npx", "hush"]"#, ":4: `db.command` must be a string"),
        (r#""disabled": "true""#, ":4: `db.disabled` must be true or false"),
        ("\"url\": \"\"},\n\"more\": \"hush\", \"x\": {", ":5: `more` must be an object"),
    ] {
        let text = format!("{{\"mcpServers\": {{\n\"é\": {{}},\n\"db\": {{\n{field}}}}}}}");
        let world = World::with("", |options| options.mcp = McpConfig::parse(&text).unwrap());
        let mistakes = world.tools.mcp_mistakes();
        assert_eq!(mistakes.len(), 1, "{field}");
        has(&mistakes[0], &format!(".mcp.json{expected}"));
        assert!(!mistakes[0].contains("hush"), "{mistakes:?}");
        assert!(world.tools.check_mcp().await.contains(&mistakes[0]));
    }
}
