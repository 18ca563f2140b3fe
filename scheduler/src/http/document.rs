//! The parts of the OpenAPI document that hold for every route.

use utoipa::OpenApi as _;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, RefOr, ResponseBuilder};

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "Weir", description = "Runs Azkaban projects on a fleet. Errors are RFC 9457 problems."),
    components(schemas(weir_shared::api::Problem)),
    security(("token" = [])),
)]
struct Common;

pub fn complete(routes: OpenApi) -> OpenApi {
    let mut api = Common::openapi().merge_from(routes);
    let components = api.components.get_or_insert_default();
    components.add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    components.add_security_scheme("password", SecurityScheme::Http(Http::new(HttpAuthScheme::Basic)));
    let problem = |description: &str| {
        let content = Content::new(Some(Ref::from_schema_name("Problem")));
        RefOr::T(ResponseBuilder::new().description(description).content("application/problem+json", content).build())
    };
    for path in api.paths.paths.values_mut() {
        for operation in
            [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete].into_iter().flatten()
        {
            let answers = &mut operation.responses.responses;
            for (_, answer) in answers.iter_mut().filter(|(status, _)| status.starts_with(['4', '5'])) {
                if let RefOr::T(described) = answer {
                    *answer = problem(&described.description);
                }
            }
            answers.insert("default".into(), problem("An error, with its cause in `detail`"));
        }
    }
    api
}
