//! A server's lists, as a card.

use rmcp::model::{ErrorCode, Tool};
use rmcp::service::MergedList;
use rmcp::{Peer, RoleClient, ServiceError};

use crate::model::{Card, Json, Skill};
use crate::wire::object;

const MAX_PAGES: usize = 100;

/// Reads the server's lists into a card, whose schemas are not yet compiled.
pub async fn read(peer: &Peer<RoleClient>) -> Result<Card, ServiceError> {
    let info = peer.peer_info().ok_or(ServiceError::UnexpectedResponse)?;
    let has = &info.capabilities;
    let tools = items(has.tools.is_some(), peer.list_all_tools_with_max_pages(MAX_PAGES)).await?;
    let prompts = items(has.prompts.is_some(), peer.list_all_prompts_with_max_pages(MAX_PAGES)).await?;
    let has_resources = has.resources.is_some();
    let resources = items(has_resources, peer.list_all_resources_with_max_pages(MAX_PAGES)).await?;
    let templates = items(has_resources, peer.list_all_resource_templates_with_max_pages(MAX_PAGES)).await?;

    let server = info.server_info.as_ref();
    let description = server.and_then(|it| it.description.clone()).or_else(|| info.instructions.clone());
    let name = server.map_or("", |it| it.title.as_ref().unwrap_or(&it.name));
    let extra =
        object().put("prompts", prompts).put("resources", resources).put("resourceTemplates", templates);
    Ok(Card {
        description: description.unwrap_or_else(|| format!("The MCP server {name}")),
        version: server.map_or("0.0.0", |it| &it.version).into(),
        skills: tools.into_iter().map(skill_of).collect(),
        extra: Some(extra.json()),
        ..Card::default()
    })
}

async fn items<T>(
    is_offered: bool,
    list: impl Future<Output = Result<MergedList<T>, ServiceError>>,
) -> Result<Vec<T>, ServiceError> {
    if !is_offered {
        return Ok(Vec::new());
    }
    match list.await {
        // Many servers that have resources lack the method for templates.
        Err(ServiceError::McpError(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => Ok(Vec::new()),
        list => Ok(list?.items),
    }
}

fn skill_of(tool: Tool) -> Skill {
    let extra = object().maybe("annotations", tool.annotations).maybe("icons", tool.icons);
    Skill {
        id: tool.name.to_string(),
        name: tool.title.unwrap_or_else(|| tool.name.to_string()),
        description: tool.description.unwrap_or_default().into_owned(),
        input_schema: Some(Json::of(&tool.input_schema)),
        output_schema: tool.output_schema.as_ref().map(Json::of),
        extra: Some(extra.maybe("_meta", tool.meta).json()),
        ..Skill::default()
    }
}
