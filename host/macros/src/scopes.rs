//! Visits the parts of an expression in the order in which variables come into scope.

use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Local};

/// A visitor that keeps track of the variables in scope.
pub(crate) trait Scoped: VisitMut {
    /// Calls `visit`, and then forgets the variables that it has met.
    fn scoped(&mut self, visit: impl FnOnce(&mut Self));

    fn walk_expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Let(condition) => {
                self.visit_expr_mut(&mut condition.expr);
                self.visit_pat_mut(&mut condition.pat);
            }
            Expr::If(choice) => {
                self.scoped(|this| {
                    this.visit_expr_mut(&mut choice.cond);
                    this.visit_block_mut(&mut choice.then_branch);
                });
                choice.else_branch.iter_mut().for_each(|(_, branch)| self.visit_expr_mut(branch));
            }
            Expr::ForLoop(each) => self.scoped(|this| {
                each.label.iter_mut().for_each(|label| this.visit_label_mut(label));
                this.visit_expr_mut(&mut each.expr);
                this.visit_pat_mut(&mut each.pat);
                this.visit_block_mut(&mut each.body);
            }),
            Expr::While(_) | Expr::Closure(_) => {
                self.scoped(|this| visit_mut::visit_expr_mut(this, expr))
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn walk_local(&mut self, local: &mut Local) {
        local.init.iter_mut().for_each(|init| self.visit_local_init_mut(init));
        self.visit_pat_mut(&mut local.pat);
    }
}
