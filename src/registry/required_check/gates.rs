//! The check's rules for gates: scripts pass their tests, and a proposed skill comes by way of its scope.

use rayon::prelude::*;

use super::Check;
use crate::{
    Result,
    registry::{layout, standing::Standing},
    skill::Kind,
};

impl Check<'_> {
    /// Tests each script that changed. No result from before is believed.
    pub(super) fn scripts_pass(&mut self) -> Result<()> {
        let mut scripts = self.head.standings()?;
        scripts.retain(|now| {
            let before = self.base.standings.get(now.name.as_str()).filter(|it| it.stands());
            now.stands() && now.meta.kind == Kind::Script && before.is_none_or(|it| it.digest != now.digest)
        });
        let (gate, objects) = (self.head.registry.gate(), self.head.objects());
        let test = |script: &Standing| Ok(gate.test(&script.files(objects)?)?.failure);
        let failures = scripts.par_iter().map(test).collect::<Result<Vec<_>>>()?;
        for (script, failure) in scripts.iter().zip(failures) {
            if let Some(failure) = failure {
                let hint = format!("mend it until `soul test {}` passes, and approve that", script.name);
                self.fail("test", Some(&script.name), format!("its test fails: {failure}"), &hint);
            }
        }
        Ok(())
    }

    /// A new skill with a proposal was approved under its scope, and passes the tests that were signed.
    pub(super) fn gates_are_passed(&mut self) -> Result<()> {
        let (head, objects) = (self.head, self.head.objects());
        let scoped = objects.list(head.root, layout::SCOPES)?;
        for (name, _) in scoped.entries() {
            let was_live = self.base.standings.get(&name).is_some_and(Standing::stands);
            let Some(now) = head.standing(&name)?.filter(|it| it.stands() && !was_live) else {
                continue;
            };
            let hint = format!("approve it as a Beta, then run `soul promote {name}`");
            if head.skips_scope(&name, head.change_in(self.base.root, &name)?)? {
                self.fail("ungated", Some(&name), "it has a signed proposal, and skips its gates", &hint);
            } else if now.meta.kind == Kind::Script
                && let Some(why) = head.registry.gate().unmet_requirement(head, &now)?
            {
                self.fail("required-test", Some(&name), why, &hint);
            }
        }
        Ok(())
    }
}
