(async () => {
"use strict";
// A notebook may hold several reports, so each works within its own element.
const root = document.querySelector(".phsic:not([data-state])");
root.dataset.state = "loading";
{% include "data.js" %}
{% include "charts.js" %}
{% include "lists.js" %}
{% include "views.js" %}
root.dataset.state = "ready";
performance.mark("ready");
})();
