//! The state of a Python `App`. An edit modifies a clone and then swaps it in, so that other threads,
//! existing objects and calls abandoned by Ctrl-C never observe a partial change.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dexsmith::browse::Program;
use dexsmith::{App, Result};
use pyo3::prelude::*;

use crate::error::warn;
use crate::workers;

pub struct State(Mutex<AppSnapshot>);

struct AppSnapshot {
    app: Arc<App>,
    program: Option<Program>,
}

impl State {
    pub fn new(py: Python<'_>, app: App) -> PyResult<Self> {
        warn(py, app.take_warnings())?;
        Ok(Self(Mutex::new(AppSnapshot { app: app.into(), program: None })))
    }

    fn lock(&self) -> MutexGuard<'_, AppSnapshot> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn app(&self) -> Arc<App> {
        self.lock().app.clone()
    }

    pub fn load_program(&self, py: Python<'_>) -> PyResult<Program> {
        if let Some(program) = &self.lock().program {
            return Ok(program.clone());
        }
        let program = self.read(py, |app| Program::new(app.clone()))?;
        let mut version = self.lock();
        let is_current = Arc::ptr_eq(&version.app, program.app());
        Ok(if is_current { version.program.get_or_insert(program).clone() } else { program })
    }

    pub fn read<T: Send + 'static>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(&Arc<App>) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let app = self.app();
        let result = workers::run_read_job(py, move || {
            job(&app).and_then(|value| app.check_unchanged().map(|()| value))
        });
        warn(py, self.app().take_warnings()).and(result)
    }

    /// Like [`read`](Self::read), for a `job` that writes files.
    pub fn write<T: Send + 'static>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(&App) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let app = self.app();
        let result = workers::run_write_job(py, move || job(&app));
        warn(py, self.app().take_warnings()).and(result)
    }

    /// Applies `change` to a clone of the app. If another thread commits an edit first, retries on its
    /// result.
    pub fn edit<T: Send + 'static>(
        &self,
        py: Python<'_>,
        change: impl Fn(&mut App) -> Result<T> + Send + Sync + 'static,
    ) -> PyResult<T> {
        let change = Arc::new(change);
        loop {
            let change = change.clone();
            let (before, after, outcome) = self.read(py, move |before| {
                let mut after = App::clone(before);
                change(&mut after).map(|outcome| (before.clone(), after, outcome))
            })?;
            let mut version = self.lock();
            if Arc::ptr_eq(&version.app, &before) {
                *version = AppSnapshot { app: after.into(), program: None };
                return Ok(outcome);
            }
        }
    }
}
