"""Registers the UNO services. The builder packages the `extension` directory as `xlcostml_calc`."""

import unohelper
from xlcostml_calc import addin, declarations, events, menu  # type: ignore[import-not-found]

g_ImplementationHelper = unohelper.ImplementationHelper()
for implementation, name, service_type in (
    (addin.AddInService, declarations.SERVICE_NAME, "com.sun.star.sheet.AddIn"),
    (menu.MenuService, "org.xlcostml.Menu", "com.sun.star.task.Job"),
    (events.DocumentEventService, "org.xlcostml.Events", "com.sun.star.task.Job"),
):
    g_ImplementationHelper.addImplementation(implementation, name, (name, service_type))
