"use strict";(self.rspackChunkipyrlm=self.rspackChunkipyrlm||[]).push([[0],{14(r,e,t){var a=t(15),o=t.n(a),p=t(16),n=(t.n(p))()(o());n.push([r.id,`.jp-Cell[data-ipyrlm] {
  --ipyrlm-accent: var(--jp-brand-color1);
  /* Where a cell's editor begins. */
  --ipyrlm-indent: calc(var(--jp-cell-collapser-width) + var(--jp-cell-prompt-width));
}

.jp-Cell:is([data-ipyrlm="error"], [data-ipyrlm="blocked"]) {
  --ipyrlm-accent: var(--jp-error-color1);
}

.jp-Cell:is([data-ipyrlm="waiting"], [data-ipyrlm="interrupted"], [data-ipyrlm="partial"]) {
  --ipyrlm-accent: var(--jp-warn-color1);
}

.jp-Cell:is([data-ipyrlm="not_run"], [data-ipyrlm="declined"], [data-ipyrlm="edited"]) {
  --ipyrlm-accent: var(--jp-border-color1);
}

.jp-Cell[data-ipyrlm="complete"] {
  --ipyrlm-accent: var(--jp-success-color1);
}

.jp-Cell[data-ipyrlm] :is(.jp-InputArea-editor, .jp-MarkdownOutput) {
  border-left: 3px solid var(--ipyrlm-accent);
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput {
  padding-left: 12px;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput :is(table, pre) {
  margin: 0 0 0.75em;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput p {
  margin-bottom: 0.5em;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput small {
  color: var(--jp-ui-font-color2);
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput details {
  margin-bottom: 0.6em;
  padding-left: 16px;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput summary {
  cursor: pointer;
  list-style-position: outside;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput summary:focus-visible {
  outline: 2px solid var(--jp-brand-color1);
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput details p {
  margin: 0.3em 0 0.1em;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput details pre {
  max-height: 420px;
  margin: 0;
  padding: 4px 8px;
  border-radius: 4px;
  background: var(--jp-cell-editor-background);
  overflow: auto;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput details code {
  padding: 0;
  background: none;
  color: inherit;
  font-size: 12px;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput details pre code {
  display: block;
  white-space: pre-wrap;
  word-break: normal;
  overflow-wrap: anywhere;
  text-indent: 8ch hanging each-line;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput details strong {
  padding: 1px 6px;
  border-radius: 4px;
  background: #c62828;
  color: #fff;
}

.jp-Cell[data-ipyrlm] .jp-MarkdownOutput details b {
  color: var(--jp-warn-color0);
}

/* A model prints tables and log lines, which cannot be read once they are wrapped. */
.jp-Cell[data-ipyrlm] .jp-RenderedText:not([data-mime-type$="stderr"]) pre {
  white-space: pre;
  overflow-x: auto;
}

.ipyrlm-header,
.ipyrlm-notes {
  margin-left: var(--ipyrlm-indent);
  color: var(--jp-ui-font-color1);
  font-family: var(--jp-ui-font-family);
  font-size: var(--jp-ui-font-size1);
  overflow-wrap: anywhere;
}

.ipyrlm-prompt {
  margin: 4px 0 0 calc(var(--jp-cell-collapser-width) + var(--jp-cell-prompt-width));
}

.ipyrlm-prompt .rlm.rlm {
  max-width: none;
}

/* Code that is to be approved is shown once, and none of it is off the edge. */
[data-ipyrlm="waiting"]:not(.ipyrlm-folded) > .ipyrlm-prompt .rlm-as-in-the-cell {
  display: none;
}

.jp-Cell:is([data-ipyrlm="waiting"], .ipyrlm-question) .cm-content {
  flex-shrink: 1;
  white-space: break-spaces;
  overflow-wrap: anywhere;
}

.ipyrlm-reminder {
  position: absolute;
  bottom: 16px;
  left: 50%;
  z-index: 10;
  padding: 6px 14px;
  border: 1px solid var(--jp-warn-color1);
  border-radius: 16px;
  background: color-mix(in srgb, var(--jp-warn-color1) 18%, var(--jp-layout-color0));
  box-shadow: var(--jp-elevation-z4);
  color: var(--jp-ui-font-color0);
  font-family: var(--jp-ui-font-family);
  font-size: var(--jp-ui-font-size1);
  cursor: pointer;
  translate: -50%;
}

.ipyrlm-header {
  display: flex;
  align-items: baseline;
  gap: 8px;
  padding: 4px 0 3px;
}

.ipyrlm-notes {
  padding-top: 4px;
  color: var(--jp-ui-font-color2);
  white-space: pre-wrap;
}

.ipyrlm-header button {
  flex: none;
  padding: 1px 2px;
  border: none;
  border-radius: var(--jp-border-radius);
  background: none;
  color: inherit;
  font: inherit;
  cursor: pointer;
}

.ipyrlm-header button:hover {
  background: var(--jp-layout-color2);
}

.ipyrlm-header button:focus-visible {
  outline: 2px solid var(--jp-brand-color1);
  outline-offset: -2px;
}

.ipyrlm-header .ipyrlm-fold {
  font-weight: 600;
}

.ipyrlm-fold::before {
  content: "";
  display: inline-block;
  width: 8px;
  height: 8px;
  margin-right: 6px;
  background: var(--jp-ui-font-color2);
  clip-path: polygon(0 20%, 100% 20%, 50% 90%);
}

.ipyrlm-fold[aria-expanded="false"]::before {
  rotate: -90deg;
}

.ipyrlm-header .ipyrlm-take-over {
  color: var(--jp-content-link-color);
}

.ipyrlm-badge {
  flex: none;
  padding: 0 7px;
  border: 1px solid var(--ipyrlm-accent);
  border-radius: 9px;
  font-size: calc(var(--jp-ui-font-size1) - 1px);
}

.ipyrlm-badge:empty,
.ipyrlm-notes:empty,
.ipyrlm-folded[data-ipyrlm] > .ipyrlm-notes,
.ipyrlm-folded > .ipyrlm-header:not(.lm-mod-hidden) ~ .jp-Cell-inputWrapper,
.ipyrlm-folded > .jp-Cell-outputWrapper:has(.jp-OutputPlaceholder) {
  display: none;
}

@media (prefers-reduced-motion: no-preference) {
  .jp-Cell:is([data-ipyrlm="writing"], [data-ipyrlm="running"]) .ipyrlm-badge {
    animation: ipyrlm-pulse 0.9s ease-in-out infinite alternate;
  }
}

@keyframes ipyrlm-pulse {
  to {
    opacity: 0.5;
  }
}

/* On a narrow screen Jupyter puts the prompt above the editor. */
@media (width <= 760px) {
  .jp-Cell[data-ipyrlm] {
    --ipyrlm-indent: var(--jp-cell-collapser-width);
  }

  .ipyrlm-prompt {
    margin-left: var(--jp-cell-collapser-width);
  }
}
`,""]),t.d(e,{},{A:n})},16(r){r.exports=function(r){var e=[];return e.toString=function(){return this.map(function(e){var t="",a=void 0!==e[5];return e[4]&&(t+="@supports (".concat(e[4],") {")),e[2]&&(t+="@media ".concat(e[2]," {")),a&&(t+="@layer".concat(e[5].length>0?" ".concat(e[5]):""," {")),t+=r(e),a&&(t+="}"),e[2]&&(t+="}"),e[4]&&(t+="}"),t}).join("")},e.i=function(r,t,a,o,p){"string"==typeof r&&(r=[[null,r,void 0]]);var n={};if(a)for(var i=0;i<this.length;i++){var l=this[i][0];null!=l&&(n[l]=!0)}for(var d=0;d<r.length;d++){var c=[].concat(r[d]);a&&n[c[0]]||(void 0!==p&&(void 0===c[5]||(c[1]="@layer".concat(c[5].length>0?" ".concat(c[5]):""," {").concat(c[1],"}")),c[5]=p),t&&(c[2]&&(c[1]="@media ".concat(c[2]," {").concat(c[1],"}")),c[2]=t),o&&(c[4]?(c[1]="@supports (".concat(c[4],") {").concat(c[1],"}"),c[4]=o):c[4]="".concat(o)),e.push(c))}},e}},15(r){r.exports=function(r){return r[1]}},8(r){var e=[];function t(r){for(var t=-1,a=0;a<e.length;a++)if(e[a].identifier===r){t=a;break}return t}function a(r,a){for(var o={},p=[],n=0;n<r.length;n++){var i=r[n],l=a.base?i[0]+a.base:i[0],d=o[l]||0,c="".concat(l," ").concat(d);o[l]=d+1;var s=t(c),u={css:i[1],media:i[2],sourceMap:i[3],supports:i[4],layer:i[5]};if(-1!==s)e[s].references++,e[s].updater(u);else{var m=function(r,e){var t=e.domAPI(e);return t.update(r),function(e){e?(e.css!==r.css||e.media!==r.media||e.sourceMap!==r.sourceMap||e.supports!==r.supports||e.layer!==r.layer)&&t.update(r=e):t.remove()}}(u,a);a.byIndex=n,e.splice(n,0,{identifier:c,updater:m,references:1})}p.push(c)}return p}r.exports=function(r,o){var p=a(r=r||[],o=o||{});return function(r){r=r||[];for(var n=0;n<p.length;n++){var i=t(p[n]);e[i].references--}for(var l=a(r,o),d=0;d<p.length;d++){var c=t(p[d]);0===e[c].references&&(e[c].updater(),e.splice(c,1))}p=l}}},10(r){var e={};r.exports=function(r,t){var a=function(r){if(void 0===e[r]){var t=document.querySelector(r);if(window.HTMLIFrameElement&&t instanceof window.HTMLIFrameElement)try{t=t.contentDocument.head}catch(r){t=null}e[r]=t}return e[r]}(r);if(!a)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");a.appendChild(t)}},12(r){r.exports=function(r){var e=document.createElement("style");return r.setAttributes(e,r.attributes),r.insert(e,r.options),e}},11(r,e,t){r.exports=function(r){var e=t.nc;e&&r.setAttribute("nonce",e)}},9(r){r.exports=function(r){if("u"<typeof document)return{update:function(){},remove:function(){}};var e=r.insertStyleElement(r);return{update:function(t){var a,o,p;a="",t.supports&&(a+="@supports (".concat(t.supports,") {")),t.media&&(a+="@media ".concat(t.media," {")),(o=void 0!==t.layer)&&(a+="@layer".concat(t.layer.length>0?" ".concat(t.layer):""," {")),a+=t.css,o&&(a+="}"),t.media&&(a+="}"),t.supports&&(a+="}"),(p=t.sourceMap)&&"u">typeof btoa&&(a+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(p))))," */")),r.styleTagTransform(a,e,r.options)},remove:function(){var r;null===(r=e).parentNode||r.parentNode.removeChild(r)}}}},13(r){r.exports=function(r,e){if(e.styleSheet)e.styleSheet.cssText=r;else{for(;e.firstChild;)e.removeChild(e.firstChild);e.appendChild(document.createTextNode(r))}}},7(r,e,t){var a=t(8),o=t.n(a),p=t(9),n=t.n(p),i=t(10),l=t.n(i),d=t(11),c=t.n(d),s=t(12),u=t.n(s),m=t(13),y=t.n(m),f=t(14),v={};v.styleTagTransform=y(),v.setAttributes=c(),v.insert=l().bind(null,"head"),v.domAPI=n(),v.insertStyleElement=u(),o()(f.A,v),f.A&&f.A.locals&&f.A.locals}}]);