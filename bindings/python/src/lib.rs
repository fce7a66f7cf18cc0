//! `spirel._native`, which the package's typed functions call.
#![cfg(feature = "module")]

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use pyo3::prelude::*;
    use pyo3::pybacked::PyBackedBytes;
    use pyo3::types::PyBytes;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The reply to a request, or its failure in JSON. Other threads run meanwhile.
    #[pyfunction]
    fn call<'py>(py: Python<'py>, request: &str, inputs: Vec<PyBackedBytes>) -> PyResult<Bound<'py, PyAny>> {
        let inputs: Vec<&[u8]> = inputs.iter().map(|input| &**input).collect();
        Ok(match py.detach(|| spirel_calls::call(request.as_bytes(), &inputs)) {
            Ok(reply) => PyBytes::new(py, reply.bytes()).into_any(),
            Err(failure) => failure.to_json().into_pyobject(py)?.into_any(),
        })
    }
}
